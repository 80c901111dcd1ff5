from functools import partial

import numpy as np

from ukern import FixedPoint, Quant

from ...operators.products.references import plain
from ...trial import Trial
from . import PeerCall
from .libraries import torch_on
from .matmul import on_constant_weights


def _torch(trial: Trial, threads: int) -> PeerCall | None:
    a, b, *quants = trial.args
    if quants != [0, 0, None] or not (a.dtype == b.dtype == np.int8 and a.ndim == b.ndim == 2):
        return None
    torch, out = torch_on(threads), trial.kwargs["out"]
    into = {"out": torch.from_numpy(out)} if out.flags.c_contiguous and not trial.new_result else {}
    return partial(torch._int_mm, torch.from_numpy(a), torch.from_numpy(b), **into)


def _onnx_runtime(trial: Trial, threads: int) -> PeerCall | None:
    from onnx import helper

    a, b, *quants = trial.args
    if isinstance(quants[2], FixedPoint):
        return None
    if (a.dtype, b.dtype) == (np.int8, np.uint8):
        return None  # it has no kernel for this pair
    constants = {}
    for name, given, array in zip("aby", quants, (a, b, trial.kwargs["out"]), strict=True):
        if given is not None:
            quant = given if isinstance(given, Quant) else Quant(1, given)
            constants[f"{name}_zero"] = np.array(quant.zero_point, array.dtype)
            if quants[2]:
                constants[f"{name}_scale"] = np.array(quant.scale, np.float32)
    node = helper.make_node("MatMulInteger", ["a", "b", "a_zero", "b_zero"], ["out"])
    if quants[2]:
        names = ["a", "a_scale", "a_zero", "b", "b_scale", "b_zero", "y_scale", "y_zero"]
        node = helper.make_node("QLinearMatMul", names, ["out"])
    return on_constant_weights(trial, [node], [plain(a), plain(b)], constants, threads)


PEERS = {"PyTorch": _torch, "ONNX Runtime": _onnx_runtime}
