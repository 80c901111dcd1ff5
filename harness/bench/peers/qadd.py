import numpy as np

from ...trial import Trial
from . import PeerCall
from .libraries import onnx_model, onnx_runtime


def _onnx_runtime(trial: Trial, threads: int) -> PeerCall | None:
    from onnx import helper

    (a, b, *quants), out = trial.args, trial.kwargs["out"]
    if not (a.flags.c_contiguous and b.flags.c_contiguous):
        return None
    constants = {}
    for name, quant in zip("aby", quants, strict=True):
        constants[f"{name}_scale"] = np.array(quant.scale, np.float32)
        constants[f"{name}_zero"] = np.array(quant.zero_point, a.dtype)
    names = ["a", "a_scale", "a_zero", "b", "b_scale", "b_zero", "y_scale", "y_zero"]
    node = helper.make_node("QLinearAdd", names, ["out"], domain="com.microsoft")
    inputs = {"a": a, "b": b}
    model = onnx_model([node], inputs, constants, out)
    return onnx_runtime(trial, model, inputs, {"out": out}, threads)


PEERS = {"ONNX Runtime": _onnx_runtime}
