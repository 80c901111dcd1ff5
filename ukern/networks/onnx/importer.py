"""Walks an ONNX model node by node, and collects everything that it has to refuse."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from ..._native import lib
from ...core.arrays import INT8
from ...core.text import printable
from ..bounds import MAX_NESTING, MAX_RANK, Budget, TooLarge
from ..graph import Graph
from ..operators.base import operators, read_operation
from ..operators.mapped import narrowed
from ..operators.unary import Lookup
from ..scope import Operation, Scope, Unknown
from ..tensors import BYTES, RUN_TIME_TYPES, Name, Port, computed, is_half
from . import bodies, conditions, file, inference
from .blocked import as_block_products
from .outputs import is_fixed, with_true_outputs
from .rare_forms import RARE_FORMS
from .refusals import REASONS, Refusals

# What bad attributes and inputs raise, in operators that onnx has no schema to check by.
FAULTS = (*file.ONNX_ERRORS, ValueError, TypeError, LookupError, OverflowError)


# Sizing the graph so far counts against the limit on nodes, at one for this many, so that a file
# cannot make a load's time grow with the square of its size.
NODES_SIZED = 16


class Live(NamedTuple):
    """A node with its inputs and outputs, which protobuf is slow to give again."""

    node: onnx.NodeProto
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def read(source: Any, max_bytes: int, outputs: Sequence[str] | None = None) -> Graph:
    """With `outputs`, those tensors take the place of the file's outputs."""
    budget = Budget(max_bytes)
    try:
        with np.errstate(all="ignore"):
            graph = _Importer(file.parse(source, budget), budget).graph(outputs)
            return with_true_outputs(graph, max_bytes)
    except ValueError as error:
        # onnx quotes names as they are.
        raise ValueError("\n".join(map(printable, str(error).split("\n")))) from None


@cache
def _checker_context(opset: int) -> Any:
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    return context


class _Importer:
    def __init__(self, parsed: file.Parsed, budget: Budget) -> None:
        self.model, self.folder, self.raw = parsed
        self.scope, self.opset = Scope(budget, file.numpy_type), file.opset(self.model)
        self.inliner = bodies.Inliner(self.model, self.opset, budget)
        self.refusals = Refusals()
        self.unfolded: list[onnx.NodeProto] = []
        self.needed: set[str] = set()
        self.fed: list[onnx.ValueInfoProto] = []
        self.inputs: list[Port] = []

    @contextmanager
    def collecting(self, kind: str, name: str, outputs: Any) -> Iterator[None]:
        try:
            yield
        except TooLarge:
            raise
        except Unknown:
            self.scope.refused.update(outputs)
        except FAULTS as error:
            self.refusals.add(kind, name, error)
            self.scope.refused.update(outputs)

    def graph(self, chosen: Sequence[str] | None) -> Graph:
        source, s = self.model.graph, self.scope
        wanted = list(source.output) if chosen is None else self.chosen(chosen)
        self.needed.update(value.name for value in wanted)
        nodes = self.live(self.inliner.inlined(source.node))
        ignored = self.read_inputs(keeps_unused=chosen is None)
        self.walk(self.with_block_products(nodes, wanted))
        outputs, results = [], []
        for value in wanted:
            with self.collecting("output", value.name, ()):
                outputs.append(self.output(value))
                results.append(self.result(value.name))
        self.refusals.check()
        if len(self.inputs) + len(outputs) > lib.UK_MAX_ARRAYS:
            raise ValueError(f"the model has more than {lib.UK_MAX_ARRAYS} inputs and outputs")

        shapes = self.inferred([port.name for port in outputs])
        outputs = [inference.merged(port, shapes.get(port.name)) for port in outputs]
        return replace(s.graph(self.inputs, outputs, results), ignored=ignored)

    def with_block_products(
        self, nodes: list[Live], wanted: Sequence[onnx.ValueInfoProto]
    ) -> list[Live]:
        given = [live.node for live in nodes]
        fused = list(as_block_products(given, self.scope, self.needed))
        if all(map(operator.is_, fused, given)):
            return nodes
        self.needed = {value.name for value in wanted}
        return self.live(fused)

    def chosen(self, names: Sequence[str]) -> list[onnx.ValueInfoProto]:
        source = self.model.graph
        tensors = {name for node in source.node for name in node.output if name}
        tensors.update(value.name for value in (*source.input, *source.initializer))
        for name in names:
            if name not in tensors:
                like = get_close_matches(name, [t for t in tensors if isinstance(t, str)])
                hint = f"; the nearest names are {like}" if like else ""
                raise ValueError(f"outputs has {name!r}, which is no tensor of the model{hint}")
        declared = {value.name: value for value in source.output}
        return [declared.get(name, onnx.ValueInfoProto(name=name)) for name in names]

    def inferred(self, names: Sequence[str]) -> dict[str, Port]:
        constants = self.scope.constants
        return inference.output_shapes(self.unfolded, self.fed, constants, names, self.opset)

    def live(self, nodes: Sequence[onnx.NodeProto]) -> list[Live]:
        """Those that a needed tensor comes from. Their inputs are needed from now on."""
        live = []
        for node in reversed(nodes):
            if not self.needed.isdisjoint(outputs := tuple(node.output[:])):
                self.needed.update(filter(None, inputs := tuple(node.input[:])))
                if node.op_type == "If":
                    self.needed.update(*map(bodies.mentioned, bodies.subgraphs(node)))
                    self.needed.discard("")
                live.append(Live(node, inputs, outputs))
        return live[::-1]

    def read_inputs(self, keeps_unused: bool) -> tuple[tuple[int, str], ...]:
        """And the initializers. Returns the inputs that it leaves out, as Graph has them."""
        source, s = self.model.graph, self.scope
        weights, ignored = set(), []
        for i, tensor in enumerate(source.initializer):
            weights.add(name := tensor.name)
            if name in self.needed:
                s.constants[name] = file.array(tensor, self.folder, s.budget, self.raw.get(i))
        for sparse in source.sparse_initializer:
            weights.add(name := sparse.values.name)
            if name in self.needed:
                with self.collecting("initializer", name, [name]):
                    raise ValueError("sparse tensors are not supported")
        for at, value in enumerate([v for v in source.input if v.name not in weights]):
            if value.name in self.needed:
                with self.collecting("input", value.name, [value.name]):
                    self.add_input(value)
                continue
            with suppress(ValueError):
                if keeps_unused:
                    self.add_input(value)
                    continue
            ignored.append((at, value.name))
        return tuple(ignored)

    def add_input(self, value: onnx.ValueInfoProto) -> None:
        port, s = file.port(value), self.scope
        if computed(port.dtype) not in RUN_TIME_TYPES:
            raise ValueError(f"the type {port.dtype} is not supported")
        if port.name in s or not isinstance(port.name, str) or len(port.shape or ()) > MAX_RANK:
            raise ValueError(f"it needs a name of its own and a rank of at most {MAX_RANK}")
        s.types[port.name] = port.dtype
        if port.dtype == INT8:
            s.renamed[port.name] = self.flipped(port.name, "in")
        self.fed.append(value)
        self.inputs.append(port)

    def flipped(self, name: Name, label: str) -> Name:
        """Between int8's own bits and the uint8 that stands for it."""
        o = Operation("Lookup", (name,), (), {}, label, self.opset)
        return self.scope.add(o, Lookup(BYTES ^ 128), name, dtype=INT8)

    def output(self, value: onnx.ValueInfoProto) -> Port:
        s, name = self.scope, value.name
        if name not in s or not isinstance(name, str):
            raise ValueError("nothing produces it")
        if name in s.refused:
            raise Unknown
        typed = value.type.tensor_type.elem_type
        port = file.port(value) if typed else Port(name, None, s.file_type(name))
        if computed(port.dtype).kind not in "fiub":
            raise ValueError(f"the type {port.dtype} is not supported")
        # After a refusal, the types that follow from it are guesses.
        if not s.refused and port.dtype != s.file_type(name):
            raise ValueError(f"it is declared as {port.dtype}, but is {s.file_type(name)}")
        return port

    def result(self, name: str) -> Name:
        s = self.scope
        if name in s.types and is_half(dtype := s.types[name]):
            return narrowed(s, Operation("Cast", (name,), (), {}, name, self.opset), name, dtype)
        return self.flipped(s.operand(name), "out") if s.types.get(name) == INT8 else name

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return file.array(value, self.folder, self.scope.budget)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def operation(self, live: Live, opset: int) -> Operation:
        node, inputs, outputs = live
        domain = file.domain(node.domain)
        type = f"{domain}.{node.op_type}" if domain else str(node.op_type)
        return Operation(type, inputs, outputs, {}, bodies.label(node), opset)

    def walk(self, nodes: Sequence[Live], depth: int = 0) -> None:
        for live in nodes:
            node, o = live.node, self.operation(live, self.opset)
            with self.collecting(o.type, o.label, o.outputs):
                if node.domain == "ai.onnx":  # onnx's own checks know only the empty name
                    node = copy(node)
                    node.domain = ""
                if o.type == "If":
                    self.branch(node, o, depth)
                    continue
                self.node(node, o)
                if self.scope.constants.keys().isdisjoint(o.outputs):
                    self.unfolded.append(node)

    def check_names(self, o: Operation) -> None:
        s, outputs = self.scope, o.outputs
        for name in filter(None, o.inputs):
            if name not in s:
                raise ValueError(f"no earlier node produces its input {name!r}")
        if any(map(s.__contains__, outputs)) or len(set(outputs) - {""}) < sum(map(bool, outputs)):
            raise ValueError("the name of its output is already taken")

    def branch(self, node: onnx.NodeProto, o: Operation, depth: int) -> None:
        """Reads the branch that an If takes."""
        s = self.scope
        self.check_names(o)
        if o.input(0) in s.types:
            raise ValueError("its condition depends on data, and control flow is not supported")
        if depth == MAX_NESTING:
            raise ValueError(f"its branches nest more than {MAX_NESTING} deep")
        if o.input(0) in s.planned:
            if s.refused:
                raise Unknown
            self.inliner.spend(len(s.nodes) // NODES_SIZED)
        taken = conditions.settled(s, o.input(0), self.inputs)
        role = "then_branch" if taken else "else_branch"
        if (graph := next((a.g for a in node.attribute if a.name == role), None)) is None:
            raise ValueError(f"it has no {role}")
        self.walk(self.live(self.inliner.branch(node, graph)), depth + 1)
        conditions.guard(s, o, taken, self.inputs)

    def node(self, node: onnx.NodeProto, o: Operation) -> None:
        s, (type, inputs, outputs) = self.scope, o[:3]
        if not (kind := operators().get(type)):
            self.by_definition(node, o)
            return
        folds = kind.folds(s, inputs)
        if folds and s.stretches(inputs) and not is_fixed(self.inputs) and kind.runs(type):
            # A class of sizes must compute it on each call, and a single size must give the same bits.
            folds = not kind.rounds_freely(map(s.dtype, filter(None, inputs)))
        if not (folds or kind.runs(type)):
            raise ValueError(REASONS.get(type, kind.refusal))
        self.check_names(o)
        if "." not in type and kind.checked_by_onnx:
            onnx.checker.check_node(node, _checker_context(o.opset))
        for attribute in node.attribute[:]:
            o.attrs[attribute.name] = self.attribute(attribute)
        if type in RARE_FORMS and (function := RARE_FORMS[type](s, o, self.needed)):
            self.call(node, o, function)
            return
        if kind.is_rare(s, o, self.needed):
            self.by_definition(node, o)
            return
        dtype = None
        if folds:
            types = {name: s.file_type(name) for name in inputs if name}
            dtype = inference.result_type(node, types, o.opset)
        results = read_operation(s, o, dtype)
        if not self.needed.isdisjoint(outputs[len(results) :]):
            raise ValueError("only its first output is supported")
        for name, result in zip(outputs, results, strict=False):
            if name:
                s.alias(name, result)
        if not kind.sets_type:
            s.narrow_like(outputs, inputs)
        if not s.refused.isdisjoint(
            inputs
        ):  # so its type is a guess, and it might have been constant
            s.refused.update(name for name in outputs if s.types.pop(name, None) is not None)

    def by_definition(self, node: onnx.NodeProto, o: Operation) -> None:
        """Reads a standard operator as the simpler ones by which the standard defines it."""
        s = self.scope
        if o.type in REASONS or not bodies.definition_opset(o.type, o.opset):
            raise ValueError(REASONS.get(o.type, "the operator is not supported"))
        self.check_names(o)
        onnx.checker.check_node(node, _checker_context(o.opset))

        def defined(ports: Mapping[Any, Port]) -> onnx.FunctionProto:
            shapes = {name: s.constants[name].shape for name in o.inputs if name in s.constants}
            shapes |= {name: port.shape for name, port in ports.items()}
            types = [
                inference.tensor_type(s.file_type(name), shapes.get(name))
                if name
                else onnx.TypeProto()
                for name in o.inputs
            ]
            return bodies.definition(node, o.opset, types)

        function = defined({})
        if not function.node:  # it depends on the inputs' ranks or sizes
            if s.refused:
                raise Unknown
            self.inliner.spend(len(self.unfolded) // NODES_SIZED)
            function = defined(self.inferred(node.input))
        if not function.node:
            raise ValueError("the standard does not define it for what is known of these inputs")
        self.call(node, o, function)

    def call(self, node: onnx.NodeProto, o: Operation, function: onnx.FunctionProto) -> None:
        opset = next((o.version for o in function.opset_import if not o.domain), o.opset)
        self.inliner.spend(len(function.node))
        for live in self.live(self.inliner.call(node, function)):
            part = self.operation(live, opset)._replace(label=o.label)
            try:
                self.node(live.node, part)
            except TooLarge:
                raise
            except FAULTS as error:
                raise ValueError(f"its definition needs {part.type}: {error}") from None
