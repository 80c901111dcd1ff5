"""Plans the output stage of an 8-bit product; templates/finish.c.j2 has the formula."""

from typing import Any, NamedTuple

import numpy as np

from ...core import kernels
from ...core.arrays import FLOAT32, INT8, INT32, Array
from ...core.kernels import Kernel
from ...core.program import Builder
from ...core.views import DType
from ...quant import FixedPoint, Quant, stored_clamp
from .factors import Epilogue, Factor


class Finish(NamedTuple):
    kernel: Kernel
    args: dict[str, Any]
    a_scales: Array | None
    b_scales: Array | None


def unsigned_shift(kernel: Kernel) -> int:
    """How far above its int8 value the kernel sees each byte of its unsigned factor."""
    return 0 if kernel.strategy == "centred" else 128


def ratios(a_scales: Array, b_scales: Array, out_scale: float) -> Array:
    """In float32 throughout. An infinite ratio would make NaN of a zero sum, so none is."""
    with np.errstate(over="ignore", under="ignore"):
        exact = a_scales * b_scales / np.float32(out_scale)
    return np.asarray(np.minimum(exact, np.finfo(FLOAT32).max))


def plan_finish(b: Builder, a: Factor, w: Factor, dtype: DType, e: Epilogue) -> Finish:
    quant, up = e.out_quant, 128 if dtype == INT8 else 0
    low, high = (e.clamp or (-np.inf, np.inf)) if dtype == FLOAT32 else stored_clamp(e.clamp, dtype)
    args: dict[str, Any] = {"low": low + up, "high": high + up, "flip": up, "out_scale": 1}
    args |= {"depth": a.view.shape[-1], "zero": quant.zero_point + up if quant else 0}
    type, strategy = {FLOAT32: "f32", INT32: "s32"}.get(dtype, "u8"), ""
    a_scales: Array | None = None
    b_scales: Array | None = None
    if isinstance(quant, FixedPoint):
        strategy = "fixed"
        args |= {"multiplier": quant.multiplier, "shift": quant.shift}
    elif dtype != INT32 and not e.raw:
        rows, columns = (f.quant.scales if f.quant else np.ones(1, FLOAT32) for f in (a, w))
        out_scale = quant.scale if isinstance(quant, Quant) else 1
        if rows.size == 1:
            b_scales = ratios(rows, columns, out_scale)
        elif columns.size == 1:
            a_scales = ratios(rows, columns, out_scale)
        else:
            a_scales, b_scales, args["out_scale"] = rows, columns, out_scale
    options = kernels.usable("finish", type, strategy)
    kernel = b.choose.kernel(
        "/".join(filter(None, ("finish", type, strategy))), options[0], options
    )
    return Finish(kernel, args, a_scales, b_scales)
