from functools import partial

from ...trial import Trial
from . import PeerCall
from .libraries import onnx_model, onnx_runtime, torch_on


def _torch(trial: Trial, threads: int) -> PeerCall:
    (x, axis), torch = trial.args, torch_on(threads)
    into = {} if trial.new_result else {"out": torch.from_numpy(trial.kwargs["out"])}
    return partial(torch.softmax, torch.from_numpy(x), axis, **into)


def _onnx_runtime(trial: Trial, threads: int) -> PeerCall:
    from onnx import helper

    (x, axis), out = trial.args, trial.kwargs["out"]
    model = onnx_model([helper.make_node("Softmax", ["x"], ["out"], axis=axis)], {"x": x}, {}, out)
    return onnx_runtime(trial, model, {"x": x}, {"out": out}, threads)


PEERS = {"PyTorch": _torch, "ONNX Runtime": _onnx_runtime}
