"""Writes ONNX: any nodes, and the built-in networks for the peers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ukern.core.arrays import FLOAT32, UINT8, Array
from ukern.networks.graph import Graph, Node, Port, Stored


class Writer:
    def __init__(self, opset: int = 19) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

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


def _weights(w: Writer, value: Array | Stored) -> Array | str:
    if not isinstance(value, Stored):
        return value
    return w(
        "DequantizeLinear", value.values, value.scales.ravel(), value.zero_points.ravel(), axis=0
    )


def _write(w: Writer, node: Node, output: str) -> None:
    op, attrs = node.op, dict(node.attrs)
    inputs: list[Any] = list(node.inputs)
    if "weight" in attrs:
        inputs += _weights(w, attrs.pop("weight")), _weights(w, attrs.pop("bias"))
    if geometry := attrs.pop("geometry", None):
        attrs |= {
            "kernel_shape": geometry.kernel,
            "strides": geometry.stride,
            "pads": geometry.padding,
        }
    if quant := attrs.pop("quant", None):
        op = "QuantizeLinear" if op == "Quantise" else "DequantizeLinear"
        inputs += quant.scale, np.array(quant.zero_point, UINT8)
    elif op == "Conv":
        attrs["group"] = attrs.pop("groups")
    elif op == "Dense":
        op, attrs = "Gemm", {"transB": 1}
    elif op == "Mean":
        op, attrs = "GlobalAveragePool", {}
    elif op == "Clip":
        clamp = attrs.pop("clamp")
        op, inputs = ("Relu", inputs) if clamp == (0, np.inf) else (op, [*inputs, *clamp])
    w(op, *inputs, output=output, **attrs)


def as_onnx(graph: Graph) -> onnx.ModelProto:
    """For the graphs that a Sketch makes."""
    w = Writer(17)
    for node in graph.nodes:
        _write(w, node, graph.outputs[0].name if node.output in graph.results else str(node.output))
    return w.model(graph.inputs, graph.outputs)
