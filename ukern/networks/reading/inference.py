"""Has onnx check a model's types and shapes, and tell those of its outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.arrays import Array
from ..graph import Name, Port, Stored
from .file import ONNX_ERRORS, port
from .folding import SMALL


def output_shapes(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    constants: Mapping[Name, Array | Stored],
    outputs: Sequence[str],
    opset: int,
) -> dict[str, Port]:
    """Works on a skeleton, in which weights are inputs. Outputs that it cannot tell are left out."""
    skeleton = onnx.ModelProto(ir_version=onnx.IR_VERSION)
    graph = skeleton.graph
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    for described in graph.input:
        for size in described.type.tensor_type.shape.dim:
            if size.dim_value < 0:
                size.Clear()
    for name in {node.domain for node in nodes} | {""}:
        skeleton.opset_import.add(domain=name, version=opset if name in ("", "ai.onnx") else 1)
    for name in {name for node in nodes for name in node.input if name in constants}:
        value = constants[name]
        dtype = np.dtype(np.float32) if isinstance(value, Stored) else value.dtype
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
    return {
        name: port(known[name])
        for name in outputs
        if name in known and known[name].type.tensor_type.elem_type
    }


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
