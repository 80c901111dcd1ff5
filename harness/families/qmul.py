"""Quantised multiply."""

from functools import partial

import numpy as np

from ukern import Quant
from ukern.core.arrays import FLOAT32, UINT8, Array
from ukern.core.kernels import Kernel
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_binary, draw_shape, map_trial, timed_case
from ..operators.products.references import stored
from ..trial import Case, Trial
from .qadd import draw_quant

TYPICAL = 0.02, 1 / 255, 0.015
SCALES = TYPICAL, (0.5, 0.25, 16), (1, 1, 1), (3e38, 3e38, 1e-40), (1e-30, 1e-30, 1)


def model(a: Array, b: Array, quants: tuple[Quant, ...]) -> Array:
    """The bits of the kernels."""
    qa, qb, out = quants
    product = (a.astype(FLOAT32) - qa.zero_point) * (b.astype(FLOAT32) - qb.zero_point)
    with np.errstate(under="ignore"):
        real = product * np.float32(min(qa.scale * qb.scale / out.scale, 1e30))
    return stored(np.rint(real) + out.zero_point, None, a.dtype)


def trial(quants: tuple[Quant, ...], *arrays: Array) -> Trial:
    options = arrays[0].dtype, *quants
    return map_trial(maps.qmul, options, lambda a, b: (model(a, b, quants), None), *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    dtype = d.choice(("u1", "i1"))
    quants = tuple(draw_quant(d, scale, dtype) for scale in d.choice(SCALES))
    return trial(quants, *draw_binary(d, draw_shape(d, kernel), partial(d.values, dtype=dtype)))


def cases(kernel: Kernel) -> list[Case]:
    quants = tuple(Quant(scale, 127) for scale in TYPICAL)
    return [timed_case(partial(trial, quants), UINT8, UINT8, UINT8)]
