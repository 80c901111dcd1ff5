"""Walks an ONNX model node by node, and collects everything that it has to refuse."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..._native import lib
from ...core.arrays import FLOAT32, INT8, UINT8
from ...core.text import printable
from .. import folding
from ..bounds import MAX_RANK, Budget, TooLarge
from ..folding.layout import measure
from ..graph import FLIP, Graph, Name, Node, Port, Stored, real
from . import file, inference
from .operation import Operation
from .operator_form import BIAS, REWRITES, to_qdq
from .operators import READERS
from .outputs import with_true_outputs
from .scope import RUN_TIME_TYPES, Scope, Unknown

DYNAMIC = ("DynamicQuantize", "ConvInteger", "MatMulInteger")
LITERALS: dict[str, Any] = {
    "value_float": FLOAT32,
    "value_floats": FLOAT32,
    "value_int": "i8",
    "value_ints": "i8",
}
# What bad attributes and inputs raise, in operators that onnx has no schema to check by.
FAULTS = (*file.ONNX_ERRORS, ValueError, TypeError, LookupError, OverflowError)


def read(source: Any, max_bytes: int) -> Graph:
    budget = Budget(max_bytes)
    try:
        with np.errstate(all="ignore"):
            return with_true_outputs(
                _Importer(file.parse(source, budget), budget).graph(), max_bytes
            )
    except ValueError as error:
        # onnx quotes names as they are.
        raise ValueError("\n".join(map(printable, str(error).split("\n")))) from None


def _valued(op: str, inputs: tuple[Name, ...]) -> tuple[Name, ...]:
    """The inputs whose values matter, and not just their types."""
    return inputs[:1] if op == "CastLike" else inputs


class _Importer:
    def __init__(self, parsed: file.Parsed, budget: Budget) -> None:
        self.model, self.path, self.raw = parsed
        self.scope = Scope(file.opset(self.model), budget)
        self.faults: dict[str, list[str]] = defaultdict(list)  # who has it, by fault
        self.unfolded: list[onnx.NodeProto] = []
        self.context = onnx.checker.C.CheckerContext()
        self.context.ir_version = onnx.IR_VERSION
        self.context.opset_imports = {"": self.scope.opset, "ai.onnx": self.scope.opset}
        self.needed = {value.name for value in self.model.graph.output}

    @contextmanager
    def collecting(self, kind: str, name: str, outputs: Any) -> Iterator[None]:
        try:
            yield
        except TooLarge:
            raise
        except Unknown:
            self.scope.refused.update(outputs)
        except FAULTS as error:
            self.faults[printable(f"{kind}: {str(error).split('==>')[0].strip()}")].append(name)
            self.scope.refused.update(outputs)

    def graph(self) -> Graph:
        source, s = self.model.graph, self.scope
        nodes = self.live_nodes()
        for i, tensor in enumerate(source.initializer):
            if tensor.name in self.needed:
                s.constants[tensor.name] = file.array(tensor, self.path, s.budget, self.raw.get(i))
        for sparse in source.sparse_initializer:
            with self.collecting("initializer", sparse.values.name, [sparse.values.name]):
                raise ValueError("sparse tensors are not supported")
        weights = {tensor.name for tensor in source.initializer} | s.refused
        fed = [value for value in source.input if value.name not in weights]
        inputs = []
        for value in fed:
            with self.collecting("input", value.name, [value.name]):
                inputs.append(self.input(value))
        for node in nodes:
            label = str(node.name or node.output[0])
            op = ".".join(map(str, filter(None, (file.domain(node.domain), node.op_type))))
            with self.collecting(op, label, node.output):
                self.node(node, op, label)
        outputs, results = [], []
        for value in source.output:
            with self.collecting("output", value.name, ()):
                outputs.append(self.output(value))
                results.append(self.result(value.name))
        if self.faults:
            lines = (f"{fault} ({', '.join(map(repr, who))})" for fault, who in self.faults.items())
            raise ValueError("\n  ".join(["ukern cannot run this model:", *lines]))
        if len(inputs) + len(outputs) > lib.UK_MAX_ARRAYS:
            raise ValueError(f"the model has more than {lib.UK_MAX_ARRAYS} inputs and outputs")

        names = [port.name for port in outputs]
        shapes = inference.output_shapes(self.unfolded, fed, s.constants, names, s.opset)
        outputs = [inference.merged(port, shapes.get(port.name)) for port in outputs]
        graph = Graph(tuple(inputs), tuple(outputs), tuple(results), tuple(s.nodes), {})
        constants = {}
        for name in graph.uses.keys() & s.constants.keys():
            if isinstance(held := s.constants[name], Stored):
                s.budget.spend(f"{name!r} in float32", held.shape, 4)
            constants[name] = real(held).copy()  # a view would keep the whole file in memory
        return graph.rebuilt(s.nodes, constants)

    def live_nodes(self) -> list[onnx.NodeProto]:
        live = []
        for node in reversed(self.model.graph.node):
            if not self.needed.isdisjoint(node.output):
                self.needed.update(filter(None, node.input))
                live.append(node)
        return live[::-1]

    def input(self, value: onnx.ValueInfoProto) -> Port:
        port, s = file.port(value), self.scope
        if port.dtype not in RUN_TIME_TYPES:
            raise ValueError(f"the type {port.dtype} is not supported")
        if port.name in s or not isinstance(port.name, str) or len(port.shape or ()) > MAX_RANK:
            raise ValueError(f"it needs a name of its own and a rank of at most {MAX_RANK}")
        s.types[port.name] = port.dtype
        if port.dtype == INT8:
            s.renamed[port.name] = self.flipped(port.name, "in")
        return port

    def flipped(self, name: Name, way: str) -> Name:
        self.scope.nodes.append(Node("Lookup", (name,), (name, way), {"table": FLIP}, UINT8, way))
        return name, way

    def output(self, value: onnx.ValueInfoProto) -> Port:
        s, name = self.scope, value.name
        if name not in s or not isinstance(name, str):
            raise ValueError("nothing produces it")
        if name in s.refused:
            raise Unknown
        typed = value.type.tensor_type.elem_type
        port = file.port(value) if typed else Port(name, None, s.dtype(name))
        if port.dtype.kind not in "fiub":
            raise ValueError(f"the type {port.dtype} is not supported")
        # After a refusal, the types that follow from it are guesses.
        if not s.refused and port.dtype != s.dtype(name):
            raise ValueError(f"it is declared as {port.dtype}, but is {s.dtype(name)}")
        return port

    def result(self, name: str) -> Name:
        s = self.scope
        return self.flipped(s.operand(name), "out") if s.types.get(name) == INT8 else name

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return file.array(value, self.path, self.scope.budget)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def node(self, node: onnx.NodeProto, op: str, label: str) -> None:
        s, inputs, outputs = self.scope, tuple(node.input), tuple(node.output)
        given = [name for name in inputs if name]
        folds = op in folding.OPERATORS and all(s.is_known(n) for n in _valued(op, inputs) if n)
        if any(word in op for word in DYNAMIC):
            raise ValueError("dynamic quantisation is not supported; use quantize_static")
        known = op in READERS or op in REWRITES or op in ("Constant", "Shape", "Size")
        if not (known or folds) or op == BIAS:
            but = ", except on constants and shapes" if op in folding.OPERATORS else ""
            raise ValueError(f"the operator is not supported{but}")
        for name in given:
            if name not in s:
                raise ValueError(f"no earlier node produces its input {name!r}")
        if any(name in s for name in outputs) or len(set(outputs) - {""}) < sum(map(bool, outputs)):
            raise ValueError("the name of its output is already taken")
        if "." not in op and op != "Constant":
            onnx.checker.check_node(node, self.context)
        attrs = {a.name: self.attribute(a) for a in node.attribute}
        o = Operation(op, inputs, outputs[0], attrs, label)

        if op == "Constant":
            self.constant(o)
        elif op in ("Shape", "Size") and not folds:
            function = partial(measure, op, **attrs)
            x = s.renamed.get(given[0], given[0])
            s.plan(Node("Shape", (x,), o.output, {"function": function}, np.dtype(np.int64), label))
        elif folds and not self.keeps_constant(o):
            self.fold(node, o)
        else:
            training = op == "BatchNormalization" and any(outputs[1:])
            if training or not self.needed.isdisjoint(outputs[1:]):
                raise ValueError("only its first output is supported")
            for part in to_qdq(o):
                self.operation(part)
        if s.constants.keys().isdisjoint(outputs):
            self.unfolded.append(node)

    def keeps_constant(self, o: Operation) -> bool:
        """Whether our own reader folds it, which leaves quantised weights as they are."""
        value = self.scope.constants.get(o.input(0))
        return value is not None and (
            o.op == "Identity" or (o.op == "Transpose" and isinstance(value, Stored))
        )

    def constant(self, o: Operation) -> None:
        if len(o.attrs) != 1 or not o.attrs.keys() <= {"value", *LITERALS}:
            raise ValueError(f"the attributes {list(o.attrs)} are not supported")
        ((kind, value),) = o.attrs.items()
        if kind == "value" and not isinstance(value, np.ndarray):
            raise ValueError("its value is not a tensor")
        self.scope.constants[o.output] = np.asarray(value, LITERALS.get(kind))

    def fold(self, node: onnx.NodeProto, o: Operation) -> None:
        s = self.scope
        dtype = inference.result_type(node, {n: s.dtype(n) for n in node.input if n}, s.opset)
        inputs = _valued(o.op, o.inputs)
        given = tuple(filter(None, inputs))
        present = tuple(map(bool, inputs))
        function = folding.Fold(o.op, s.opset, o.attrs, present, len(node.output), dtype, o.label)
        wanted = [(i, name) for i, name in enumerate(node.output) if name in self.needed]
        if s.planned.keys().isdisjoint(given):
            values = {name: s.constant(name, "input") for name in set(given)}
            results = function([values[name] for name in given], s.budget)
            s.constants.update({name: results[i] for i, name in wanted})
            return
        first = o.output or (wanted[0][1], "first")
        s.plan(Node("Compute", given, first, {"function": function}, dtype, o.label))
        for i, name in wanted:
            if i:
                s.plan(Node("Part", (first,), name, {"index": i}, dtype, o.label))

    def operation(self, o: Operation) -> None:
        s = self.scope
        result = READERS[o.op](s, o)
        if o.attrs:
            raise ValueError(f"the attributes {list(o.attrs)} are not supported")
        if isinstance(result, np.ndarray | Stored):
            s.constants[o.output] = result
        else:
            s.nodes[-1] = s.nodes[-1]._replace(output=o.output)
            s.types[o.output] = s.types.pop(result)
