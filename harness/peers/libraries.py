"""How each library is set up for a fair race."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ukern.core.arrays import Array

from . import Run


def torch_on(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return torch


def onnx_model(
    nodes: Sequence[Any], inputs: Mapping[str, Array], constants: Mapping[str, Array], out: Array
) -> bytes:
    """A model whose one output is named "out"."""
    from onnx import helper, numpy_helper

    def described(name: str, array: Array) -> Any:
        type = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, type, array.shape)

    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    values = [described(name, array) for name, array in inputs.items()]
    graph = helper.make_graph(nodes, "peer", values, [described("out", out)], weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def onnx_runtime(
    model: bytes | str, inputs: Mapping[str, Array], outputs: Mapping[str, Array], threads: int
) -> Run:
    """A run on bound inputs and outputs."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    run = partial(session.run_with_iobinding, binding)
    run.arrays = inputs, outputs  # type: ignore[attr-defined]  # the binding holds only addresses
    return run
