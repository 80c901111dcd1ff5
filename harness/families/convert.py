"""Conversions among the float types."""

from typing import Any

import numpy as np

from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.steps import maps

from ..bfloat16 import BF16, cast
from ..draws import Draw
from ..maps import draw_floats, draw_shape, draw_unary, map_trial, timed_case
from ..trial import Case, Trial

DTYPES: dict[str, Any] = {"f16": "f2", "f32": "f4", "f64": "f8", "bf16": BF16}


def trial(a: Array, out: Array) -> Trial:
    dtypes = a.dtype, out.dtype
    return map_trial(maps.convert, dtypes, lambda a: (cast(a, out.dtype), None), a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape, source, target = draw_shape(d, kernel), DTYPES[kernel.type], DTYPES[kernel.strategy]
    if "bf16" in (kernel.type, kernel.strategy):  # any bits, and half of them at or beside a tie
        bits = d.values(shape, "u4")
        bits = np.where(bits & 4, bits, (bits >> 16 << 16) + 0x7FFF + bits % 3)
        return trial(*draw_unary(d, cast(bits.view("f4"), source), target))
    values = draw_floats(d, shape, source, d.choice((1, 1e-4, 65504)))
    if d.flag():  # at or beside the ties between two halves, where rounding twice goes wrong
        halves = d.values(shape, "u2").view("f2")
        with np.errstate(all="ignore"):
            ties = halves + np.spacing(halves).astype("f8") / 2
            values = (ties * (1 + d.rng.integers(-1, 2, shape) * 2.0**-40)).astype(source)
    return trial(*draw_unary(d, values, target))


def cases(kernel: Kernel) -> list[Case]:
    source, target = DTYPES[kernel.type], DTYPES[kernel.strategy]
    return [timed_case(trial, source, target, note=f"_to_{kernel.strategy}")]
