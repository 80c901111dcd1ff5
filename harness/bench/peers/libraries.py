"""How each library is set up for a fair race."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ukern.core.arrays import Array
from ukern.networks.tensors import Port

from ...trial import Trial
from .. import timing
from . import PeerCall


def fastest(runs: Sequence[PeerCall]) -> PeerCall:
    """Of a library's ways to do one thing, the best here."""
    if len(runs) == 1:
        return runs[0]
    timings = timing.race({str(i): timing.in_python(run) for i, run in enumerate(runs)}, 3)
    return runs[int(min(timings, key=lambda i: min(timings[i].samples)))]


def torch_on(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return torch


def onnx_model(
    nodes: Sequence[Any], inputs: Mapping[str, Array], constants: Mapping[str, Array], out: Array
) -> bytes:
    """A model whose one output is named "out"."""
    from ...operators.networks.writing import Writer

    fed = [Port(name, array.shape, array.dtype) for name, array in inputs.items()]
    model = Writer(17, nodes, constants.items()).model(fed, [Port("out", out.shape, out.dtype)])
    return bytes(model.SerializeToString())


def onnx_session(model: bytes | str, threads: int, **settings: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    for name, value in settings.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def openvino_request(model: bytes | str, threads: int, precision: str) -> Any:
    import openvino

    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
    }
    core = openvino.Core()
    return core.compile_model(core.read_model(model), "CPU", config).create_infer_request()


def openvino(
    trial: Trial, model: bytes, inputs: Mapping[str, Array], threads: int, precision: str = "f32"
) -> PeerCall | None:
    """A plain run if the trial asks for a new result; else one that copies nothing in or out."""
    import openvino

    try:
        request = openvino_request(model, threads, precision)
    except RuntimeError:  # it cannot read the operator form of quantised files
        return None
    if trial.new_result:
        return partial(request.infer, inputs, share_inputs=True)
    for name, x in inputs.items():
        request.set_tensor(name, openvino.Tensor(x, shared_memory=True))
    return partial(request.infer, share_outputs=True)


def onnx_runtime(
    trial: Trial, model: bytes, inputs: Mapping[str, Array], outputs: Mapping[str, Array],
    threads: int,
) -> PeerCall:  # fmt: skip
    """A plain run if the trial asks for a new result; else one on bound inputs and outputs."""
    session = onnx_session(model, threads)
    if trial.new_result:
        return partial(session.run, list(outputs), inputs)
    binding = session.io_binding()
    for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    run = partial(session.run_with_iobinding, binding)
    run.arrays = inputs, outputs  # type: ignore[attr-defined]  # the binding holds only addresses
    return run
