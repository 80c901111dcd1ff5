from functools import partial

from ...trial import Trial
from . import PeerCall
from .libraries import onnx_model, onnx_runtime, torch_on


def _torch(trial: Trial, threads: int) -> PeerCall:
    *arrays, eps = trial.args
    torch = torch_on(threads)
    x, weight, bias = map(torch.from_numpy, arrays)
    return partial(torch.layer_norm, x, weight.shape, weight, bias, eps)


def _onnx_runtime(trial: Trial, threads: int) -> PeerCall:
    from onnx import helper

    (x, weight, bias, eps), out = trial.args, trial.kwargs["out"]
    constants = {"weight": weight, "bias": bias}
    attrs = {"axis": -weight.ndim, "epsilon": eps}
    node = helper.make_node("LayerNormalization", ["x", *constants], ["out"], **attrs)
    model = onnx_model([node], {"x": x}, constants, out)
    return onnx_runtime(trial, model, {"x": x}, {"out": out}, threads)


PEERS = {"PyTorch": _torch, "ONNX Runtime": _onnx_runtime}
