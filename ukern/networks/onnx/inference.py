"""Has onnx check a model's types and shapes, and tell those of its outputs."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.views import DType
from ..operators.base import operators
from ..tensors import Constant, Name, Port, QuantisedTensor
from .file import ONNX_ERRORS, numpy_type, port

SMALL = 64  # elements; shape inference needs the values only of such tensors, which may be shapes


def tensor_type(dtype: DType, shape: Any = None) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def result_type(node: onnx.NodeProto, inputs: Mapping[Any, DType], opset: int) -> DType:
    """That of a standard operator's outputs. Raises if it does not take inputs of these types."""
    types = {name: tensor_type(dtype) for name, dtype in inputs.items()}
    schema, opsets = onnx.defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
    found = onnx.shape_inference.infer_node_outputs(schema, node, types, None, None, opsets)
    return numpy_type(max(type.tensor_type.elem_type for type in found.values()))


def _spell_out_ceil_mode(node: onnx.NodeProto) -> None:
    """As further padding. Before opset 22, onnx counts a last window that starts past the image."""
    attrs = {attribute.name: attribute for attribute in node.attribute[:]}
    if "ceil_mode" not in attrs or not attrs["ceil_mode"].i:
        return
    attrs["ceil_mode"].i = 0
    if "auto_pad" in attrs and attrs["auto_pad"].s.startswith(b"SAME"):
        return
    kernel = attrs["kernel_shape"].ints
    ones = [1] * len(kernel)
    strides, dilations = (attrs[n].ints if n in attrs else ones for n in ("strides", "dilations"))
    if "pads" not in attrs:
        node.attribute.append(helper.make_attribute("pads", [0] * 2 * len(kernel)))
    pads = attrs.get("pads", node.attribute[-1]).ints
    axes = zip(kernel, strides, dilations, strict=True)
    for end, (size, stride, dilation) in enumerate(axes, len(kernel)):
        pads[end] = max(pads[end], min(pads[end] + stride - 1, (size - 1) * dilation))


def _spell_out_auto_pad(node: onnx.NodeProto, constants: Mapping[Name, Constant]) -> None:
    if node.op_type in operators() and any(a.name == "auto_pad" for a in node.attribute[:]):
        attrs = {a.name: helper.get_attribute_value(a) for a in node.attribute[:]}
        shapes = [constants[name].shape if name in constants else () for name in node.input[:]]
        if spelled := operators()[node.op_type].without_auto_pad(attrs, shapes):
            node.ClearField("attribute")
            node.attribute.extend(helper.make_attribute(*item) for item in spelled.items())


def _with_small_input(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    kind = operators().get(node.op_type)
    if not (kind and kind.is_inferred_from_a_pixel([a.name for a in node.attribute[:]])):
        return [node]
    changed, pixel = copy(node), f"one pixel for {node.output[0]}"
    changed.input[0] = pixel
    return [helper.make_node("GlobalMaxPool", node.input[:1], [pixel], node.name), changed]


def output_shapes(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    constants: Mapping[Name, Constant],
    outputs: Sequence[str],
    opset: int,
) -> dict[str, Port]:
    """Works on a skeleton, in which weights are inputs. Outputs that it cannot tell are left out."""
    skeleton = onnx.ModelProto(ir_version=onnx.IR_VERSION)
    graph = skeleton.graph
    graph.node.extend(part for node in nodes for part in _with_small_input(node))
    for node in graph.node:
        _spell_out_ceil_mode(node)
        _spell_out_auto_pad(node, constants)
    graph.input.extend(inputs)
    for described in graph.input:
        for size in described.type.tensor_type.shape.dim:
            if size.dim_value < 0:
                size.Clear()
    for name in {node.domain for node in nodes} | {""}:
        skeleton.opset_import.add(domain=name, version=1 if name else opset)
    for name in {name for node in nodes for name in node.input[:] if name in constants}:
        value = constants[name]
        dtype = np.dtype(np.float32) if isinstance(value, QuantisedTensor) else value.dtype
        if dtype == np.int64 and isinstance(value, np.ndarray) and value.size <= SMALL:
            graph.initializer.append(numpy_helper.from_array(value, name))
        else:
            tensor = graph.input.add(name=name).type.tensor_type
            tensor.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
            tensor.shape.SetInParent()
            for count in value.shape:
                tensor.shape.dim.add(dim_value=count)
    try:
        inferred = onnx.shape_inference.infer_shapes(skeleton, check_type=True, strict_mode=True)
    except (*ONNX_ERRORS, ValueError, RuntimeError) as error:
        raise ValueError(f"the model's types or shapes do not fit together: {error}") from None
    known = {value.name: value for value in (*inferred.graph.value_info, *inferred.graph.input)}
    found = [known[name] for name in outputs if name in known]
    return {value.name: port(value) for value in found if value.type.tensor_type.elem_type}


def merged(declared: Port, inferred: Port | None) -> Port:
    """Sizes as inferred. Where those are free, the file's own names for them."""
    if inferred is None or inferred.shape is None:
        return declared
    if declared.shape is None or len(declared.shape) != len(inferred.shape):
        declared = declared._replace(shape=(None,) * len(inferred.shape))

    def size(own: int | str | None, found: int | str | None) -> int | str | None:
        invented = found is None or str(found).startswith("unk__")
        return own if invented or isinstance(own, str) is isinstance(found, str) is True else found

    return declared._replace(shape=tuple(map(size, declared.shape or (), inferred.shape)))
