"""Walks an ONNX model node by node, and collects everything that it has to refuse."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..._native import lib
from ...core.arrays import INT8
from ...core.text import printable
from ..bounds import MAX_RANK, Budget, TooLarge
from ..graph import Graph
from ..operators.base import operators, read_operation
from ..operators.unary import Lookup
from ..scope import Operation, Scope, Unknown
from ..tensors import BYTES, RUN_TIME_TYPES, Name, Port
from . import file, inference
from .outputs import with_true_outputs

# What bad attributes and inputs raise, in operators that onnx has no schema to check by.
FAULTS = (*file.ONNX_ERRORS, ValueError, TypeError, LookupError, OverflowError)


def read(source: Any, max_bytes: int) -> Graph:
    budget = Budget(max_bytes)
    try:
        with np.errstate(all="ignore"):
            graph = _Importer(file.parse(source, budget), budget).graph()
            return with_true_outputs(graph, max_bytes)
    except ValueError as error:
        # onnx quotes names as they are.
        raise ValueError("\n".join(map(printable, str(error).split("\n")))) from None


class _Importer:
    def __init__(self, parsed: file.Parsed, budget: Budget) -> None:
        self.model, self.path, self.raw = parsed
        self.scope, self.opset = Scope(budget, file.numpy_type), file.opset(self.model)
        self.faults: dict[str, list[str]] = defaultdict(list)  # who has it, by fault
        self.unfolded: list[onnx.NodeProto] = []
        self.context = onnx.checker.C.CheckerContext()
        self.context.ir_version = onnx.IR_VERSION
        self.context.opset_imports = {"": self.opset, "ai.onnx": self.opset}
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
        for node, named, made in nodes:
            label = str(node.name or made[0])
            domain = file.domain(node.domain)
            op = f"{domain}.{node.op_type}" if domain else str(node.op_type)
            with self.collecting(op, label, made):
                self.node(node, Operation(op, named, made, {}, label, self.opset))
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
        shapes = inference.output_shapes(self.unfolded, fed, s.constants, names, self.opset)
        outputs = [inference.merged(port, shapes.get(port.name)) for port in outputs]
        return s.graph(inputs, outputs, results)

    def live_nodes(self) -> list[tuple[onnx.NodeProto, tuple[str, ...], tuple[str, ...]]]:
        """Each with its inputs and outputs, which protobuf is slow to give again."""
        live = []
        for node in reversed(self.model.graph.node):
            if not self.needed.isdisjoint(outputs := tuple(node.output[:])):
                self.needed.update(filter(None, inputs := tuple(node.input[:])))
                live.append((node, inputs, outputs))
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

    def node(self, node: onnx.NodeProto, o: Operation) -> None:
        s, (type, inputs, outputs) = self.scope, o[:3]
        if not (kind := operators().get(type)):
            raise ValueError("the operator is not supported")
        folds = kind.folds(s, inputs)
        if not (folds or kind.runs(type)):
            raise ValueError(kind.refusal)
        for name in filter(None, inputs):
            if name not in s:
                raise ValueError(f"no earlier node produces its input {name!r}")
        if any(map(s.__contains__, outputs)) or len(set(outputs) - {""}) < sum(map(bool, outputs)):
            raise ValueError("the name of its output is already taken")
        if "." not in type and kind.checked_by_onnx:
            onnx.checker.check_node(node, self.context)
        for attribute in node.attribute[:]:
            o.attrs[attribute.name] = self.attribute(attribute)
        dtype = None
        if folds:
            types = {name: s.dtype(name) for name in inputs if name}
            dtype = inference.result_type(node, types, self.opset)
        results = read_operation(s, o, dtype)
        if not self.needed.isdisjoint(outputs[len(results) :]):
            raise ValueError("only its first output is supported")
        for name, result in zip(outputs, results, strict=False):
            if name:
                s.alias(name, result)
        if s.constants.keys().isdisjoint(outputs):
            self.unfolded.append(node)
