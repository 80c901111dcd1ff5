"""What needs the onnx package: writing any nodes, and going between its models and descriptions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ukern.core.arrays import FLOAT32, Array
from ukern.networks.tensors import Port

from .description import Description, Step


class Writer:
    def __init__(
        self, opset: int = 19, nodes: Iterable[Any] = (), weights: Iterable[tuple[str, Array]] = ()
    ) -> None:
        self.opset, self.nodes = opset, list(nodes)
        self.weights = [numpy_helper.from_array(array, name) for name, array in weights]

    def constant(self, value: Any) -> str:
        """Python's floats become float32."""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(FLOAT32)
        self.weights.append(numpy_helper.from_array(array, f"constant{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, op: str, *inputs: Any, output: str = "", **attrs: Any) -> str:
        """Adds a node and returns its output. An input is a name, or else a constant's value."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = output or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], output, **attrs))
        return output

    def several(self, count: int, op: str, *inputs: Any, **attrs: Any) -> list[str]:
        """Adds a node with this many outputs."""
        first = self(op, *inputs, **attrs)
        self.nodes[-1].output.extend(f"{first}_{i}" for i in range(1, count))
        return list(self.nodes[-1].output)

    def model(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> onnx.ModelProto:
        fed, given = ([_described(port) for port in ports] for ports in (inputs, outputs))
        graph = helper.make_graph(self.nodes, "ukern", fed, given, self.weights)
        others = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset), *[helper.make_opsetid(d, 1) for d in others]]
        version = max(4, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
        return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def _described(port: Port) -> onnx.ValueInfoProto:
    type = helper.np_dtype_to_tensor_dtype(port.dtype)
    return helper.make_tensor_value_info(port.name, type, port.shape)


def _node(step: Step) -> onnx.NodeProto:
    attrs = {
        k: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v
        for k, v in step.attrs.items()
    }
    return helper.make_node(step.op, step.inputs, step.outputs, step.outputs[0], **attrs)


def as_onnx(model: Description) -> onnx.ModelProto:
    """For the networks that a Sketch makes."""
    w = Writer(model.opset, map(_node, model.steps), model.constants.items())
    outputs = [Port(name, ("batch", "classes"), FLOAT32) for name in model.outputs]
    return w.model(model.inputs, outputs)


def as_step(node: onnx.NodeProto) -> Step:
    def value(attribute: onnx.AttributeProto) -> Any:
        found = helper.get_attribute_value(attribute)
        if isinstance(found, onnx.TensorProto):
            return numpy_helper.to_array(found)
        return found.decode() if isinstance(found, bytes) else found

    attrs = {attribute.name: value(attribute) for attribute in node.attribute}
    return Step(node.op_type, tuple(node.input), tuple(node.output), attrs)


def described(proto: onnx.ModelProto, inputs: Sequence[Port]) -> Description:
    """Without the nodes that no output needs."""
    outputs = [output.name for output in proto.graph.output]
    steps, needed = [], set(outputs)
    for node in reversed(proto.graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            steps.append(as_step(node))
    tensors = [tensor for tensor in proto.graph.initializer if tensor.name in needed]
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    opset = next(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))
    return Description(opset, steps[::-1], constants, list(inputs), outputs)


def by_evaluator(step: Step, opset: int, inputs: Sequence[Any]) -> list[Array]:
    """One node's outputs, from the onnx package's reference evaluator."""
    feeds = {name: x for name, x in zip(step.inputs, inputs, strict=True) if name}
    fed = [_described(Port(name, x.shape, x.dtype)) for name, x in feeds.items()]
    given = [helper.make_empty_tensor_value_info(name) for name in step.outputs]
    graph = helper.make_graph([_node(step)], "node", fed, given)
    return list(map(np.asarray, ReferenceEvaluator(graph, {"": opset}).run(None, feeds)))
