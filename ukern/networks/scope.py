"""What is known of each tensor while a graph is being read."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FLOAT32, INT8, UINT8, Array
from ..core.sizes import Pinned
from ..core.views import DType
from .bounds import Budget
from .graph import Graph
from .nodes import Context, Known, Node, Operator, evaluated, has_sizes
from .tensors import (
    RUN_TIME_TYPES,
    Constant,
    Name,
    Port,
    QuantisedTensor,
    computed,
    dequantised,
    is_half,
    real,
)

Names = Sequence[Name]


class Operation(NamedTuple):
    """An ONNX node in plain Python."""

    type: str  # with its domain in front, unless that is the standard one
    inputs: tuple[Name, ...]  # "" where one is left out
    outputs: tuple[Name, ...]
    attrs: dict[str, Any]  # a reader pops what it has understood; anything left is refused
    label: str
    opset: int

    def input(self, index: int) -> Name:
        return self.inputs[index] if index < len(self.inputs) else ""

    def expect(self, attribute: str, *allowed: Any) -> Any:
        """Pops an attribute whose default is the first of the values that are supported."""
        value = self.attrs.pop(attribute, allowed[0])
        if value not in allowed:
            raise ValueError(f"{attribute}={value!r} is not supported")
        return value


class Unknown(Exception):
    """A node needs the value of one that was refused, so there is nothing new to report."""


class Folded(Operator):
    """An operator whose inputs depend on shapes alone. It is evaluated whenever a graph is sized."""

    op: Operator
    opset: int = 0
    types: tuple[DType, ...] = ()  # of the inputs
    on_data: Callable[["Scope", Names], list[Name]] | None = None  # reads it as if they were data
    signature: Hashable = None  # if any, it is equal for operators that give equal results

    @property
    def name(self) -> str:
        return f"constant {self.op.name}"

    def specialise(self, node: Node, known: Known) -> list[Node]:
        values = known.values
        if not values.late.isdisjoint(node.inputs):
            return self._late(node, known)
        # Every layer of a transformer repeats the same arithmetic on the same few numbers.
        key = self.signature, node.dtypes, *map(values.token, node.inputs)
        if (results := values.results.get(key)) is None:
            if (results := self._evaluated(node, known)) is None:
                return self._late(node, known)
            if self.signature:
                values.results[key] = results
        for name, y in zip(node.outputs, results, strict=True):
            known.constant(name, y)
            if y.dtype != node.dtype and has_sizes(y):
                values.free[name] = node.dtype
        return []

    def _evaluated(self, node: Node, known: Known) -> list[Array] | None:
        what, inputs = f"the result of {node.label!r}", list(map(known.values.get, node.inputs))
        c = Context(self.opset, node.dtype, len(node.outputs), what, known.budget)
        if known.values.free.keys().isdisjoint(node.inputs):
            results = evaluated(self.op, c, inputs)
        elif node.dtype.kind in "ib" and (made := self.op.on_sizes(c, *inputs)) is not None:
            results = [np.asarray(y, object) for y in (made if type(made) is list else [made])]
            results = [y if has_sizes(y) else y.astype(node.dtype) for y in results]
        else:
            return None
        return [y if y.base is None else y.copy() for y in results]  # a view keeps its base alive

    def _late(self, node: Node, known: Known) -> list[Node]:
        """Nodes that compute it on each call."""
        values = known.values
        if any(dtype == INT8 or is_half(dtype) for dtype in (*self.types, node.dtype)):
            raise Pinned  # data holds these otherwise than constants do
        if self.op.rounds_freely(self.types):
            raise Pinned
        if values.late.isdisjoint(node.inputs) and (nodes := self.op.of_free_shape(node, known)):
            values.late.update(node.outputs)
            return nodes
        if not self.on_data:
            raise Pinned
        s = Scope(known.budget, lambda _: node.dtype, node.output)
        for name, dtype in zip(node.inputs, self.types, strict=True):
            if name in values.late or name in values.free:
                (s.types if name in values.late else s.planned)[name] = dtype
            elif name:
                s.constants[name] = values[name]
        results = self.on_data(s, node.inputs)
        for name, value in s.constants.items():
            known.constant(name, dequantised(value))
        values.late.update(node.outputs)
        same = zip(results, node.outputs, strict=True)
        return [*s.nodes, *[Node(Alias(), (y,), (name,), node.dtypes) for y, name in same]]


class Alias(Operator):
    is_identity = True

    def infer(self, x: Any) -> Any:
        return x


class AsUnsigned(Operator):
    def evaluate(self, c: Context, x: Array) -> Any:
        return x.view(UINT8) ^ 128


class Widened(Operator):
    def evaluate(self, c: Context, x: Array) -> Any:
        return x


class Scope:
    def __init__(
        self, budget: Budget, numpy_type: Callable[[int], DType], prefix: Name = "read"
    ) -> None:
        self.budget, self.numpy_type = budget, numpy_type  # the latter from ONNX's code for a type
        self.nodes: list[Node] = []
        self.constants: dict[Name, Constant] = {}
        self.planned: dict[Name, DType] = {}  # of those that are known once the inputs' shapes are
        self.types: dict[Name, DType] = {}  # of run-time tensors, as the file has them
        self.refused: set[Name] = set()
        self.weights: set[Name] = set()  # the constants that a layer has taken
        self.renamed: dict[Name, Name] = {}  # from the file's names to the graph's
        self._stretching: set[Name] = set()
        self._prefix, self._names = prefix, 0

    def __contains__(self, name: Name) -> bool:
        return name in self.types or self.is_known(name) or name in self.refused

    def is_known(self, name: Name) -> bool:
        return name in self.constants or name in self.planned

    def dtype(self, name: Name) -> DType:
        """As operators see it, to which floats of 16 bits are float32."""
        return computed(self.file_type(name))

    def file_type(self, name: Name) -> DType:
        """float32 for a quantised constant, and as a guess for what was refused."""
        if isinstance(value := self.constants.get(name), np.ndarray):
            return value.dtype
        return (self.planned if name in self.planned else self.types).get(name, FLOAT32)

    def new_name(self) -> Name:
        self._names += 1
        return self._prefix, self._names

    def stored(self, name: Name, role: str) -> Constant:
        if name in self.refused:
            raise Unknown
        if name not in self.constants:
            raise ValueError(f"its {role} must be constant")
        return self.constants[name]

    def constant(self, name: Name, role: str) -> Array:
        return real(self.stored(name, role))

    def number(self, name: Name, role: str, default: float) -> Any:
        if not name:
            return default
        if (value := self.constant(name, role)).size != 1:
            raise ValueError(f"its {role} must be one number, not of shape {value.shape}")
        return value.item()

    def new_constant(self, value: Any, dtype: Any = None) -> Name:
        name, quantised = self.new_name(), isinstance(value, QuantisedTensor)
        self.constants[name] = value if quantised else np.asarray(value, dtype)
        return name

    def parameter(self, name: Name, role: str) -> Name:
        """An input that may depend on shapes, but not on data."""
        if name in self.types:
            raise ValueError(f"its {role} can depend on constants and shapes, but not on data")
        if name and name not in self.planned:
            self.stored(name, role)
        return self.renamed.get(name, name)

    def operand(self, name: Name, *types: DType) -> Name:
        """A tensor that kernels will read, which must have one of these types."""
        if not name:
            raise ValueError("an input is missing")
        dtype = self.dtype(name)
        if dtype not in (types or RUN_TIME_TYPES) and name not in self.refused:
            raise ValueError(f"the type {dtype} is not supported")
        if dtype == INT8 and self.is_known(name):
            return self.fold(AsUnsigned(), (name,), UINT8, "an int8 constant as uint8")[0]
        if self.is_known(name) and is_half(self.file_type(name)):
            return self.fold(Widened(), (name,), FLOAT32, "a constant of 16 bits as float32")[0]
        return self.renamed.get(name, name)

    def fold(
        self,
        op: Operator,
        inputs: Names,
        dtype: DType,
        label: str,
        opset: int = 0,
        count: int = 1,
        on_data: Callable[["Scope", Names], list[Name]] | None = None,
        signature: Hashable = None,
    ) -> list[Name]:
        """Evaluates an operator on known tensors: now if they are constant, else for each shape."""
        if not self.planned.keys().isdisjoint(inputs):
            folded = Folded(op, opset, tuple(map(self.file_type, inputs)), on_data, signature)
            outputs = self.plan(folded, inputs, [dtype] * count, label)
            fills = type(op).of_free_shape is not Operator.of_free_shape
            shaping = inputs if fills else inputs[op.data_inputs or len(inputs) :]
            if self.stretches(inputs) or not self.planned.keys().isdisjoint(shaping):
                self._stretching.update(outputs)
            return outputs
        values = {name: dequantised(self.stored(name, "input")) for name in set(inputs) if name}
        c = Context(opset, dtype, count, f"the result of {label!r}", self.budget)
        return [self.new_constant(y) for y in evaluated(op, c, map(values.get, inputs))]

    def stretches(self, names: Names) -> bool:
        """Whether one of these is planned, with a shape that may follow the inputs' sizes."""
        return any(self.renamed.get(name, name) in self._stretching for name in names)

    def plan(self, op: Operator, inputs: Names, dtypes: list[DType], label: str) -> list[Name]:
        """Adds a node that `specialise` will turn into constants."""
        outputs = {self.new_name(): dtype for dtype in dtypes}
        named = tuple([self.renamed.get(name, name) for name in inputs])
        self.nodes.append(Node(op, named, tuple(outputs), tuple(dtypes), label))
        self.planned |= outputs
        return list(outputs)

    def add_several(self, o: Operation, op: Operator, inputs: Names, dtype: DType) -> list[Name]:
        """Adds a run-time node with as many outputs as `o`, and returns their names."""
        outputs = {self.new_name(): dtype for _ in o.outputs}
        held = (UINT8 if dtype == INT8 else dtype,) * len(outputs)
        self.nodes.append(Node(op, tuple(inputs), tuple(outputs), held, o.label))
        self.types |= outputs
        return list(outputs)

    def add(self, o: Operation, op: Operator, *inputs: Name, dtype: DType = FLOAT32) -> Name:
        self.types[name := self.new_name()] = dtype
        self.nodes.append(Node(op, inputs, (name,), (UINT8 if dtype == INT8 else dtype,), o.label))
        return name

    def narrow_like(self, results: Names, inputs: Names) -> None:
        """Notes that the file has these results in 16 bits, if so it has the first float input."""
        floats = (self.file_type(name) for name in inputs if name and self.dtype(name) == FLOAT32)
        if is_half(dtype := next(floats, FLOAT32)):
            self.types |= {
                name: dtype for name in results if self.types.get(name, UINT8) == FLOAT32
            }

    def alias(self, name: Name, tensor: Name) -> None:
        """Gives a tensor one more name."""
        if tensor in self.constants:
            self.constants[name] = self.constants[tensor]
            return
        (self.planned if tensor in self.planned else self.types)[name] = self.file_type(tensor)
        self.renamed[name] = self.renamed.get(tensor, tensor)

    def graph(self, inputs: Sequence[Port], outputs: Sequence[Port], results: list[Name]) -> Graph:
        results = [self.renamed.get(name, name) for name in results]
        graph = Graph(tuple(inputs), tuple(outputs), tuple(results), tuple(self.nodes), {})
        constants = {}
        for name in graph.uses.keys() & self.constants.keys():
            if isinstance(held := self.constants[name], QuantisedTensor):
                self.budget.spend(f"{name!r} in float32", held.shape, 4)
            constants[name] = dequantised(held).copy()  # a view would keep the whole file in memory
        return graph.rebuilt(self.nodes, constants)
