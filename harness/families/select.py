"""Keeps the elements that a mask picks, and fills in the rest."""

from functools import partial
from typing import Any

import numpy as np

from ukern.core.arrays import BOOL, Array
from ukern.core.kernels import Kernel
from ukern.steps import typed

from ..draws import Draw
from ..maps import DTYPES, draw_any, draw_binary, draw_shape, map_trial, timed_case
from ..trial import Case, Trial


def trial(wanted: bool, fill: Any, *arrays: Array) -> Trial:
    def reference(mask: Array, x: Array) -> tuple[Array, None]:
        return np.where(mask == wanted, x, fill), None

    return map_trial(typed.select, (wanted, fill), reference, *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    values = partial(draw_any, d, dtype=DTYPES[kernel.type])
    like_mask, x, out = draw_binary(d, draw_shape(d, kernel), values)
    mask = d.place(draw_any(d, like_mask.shape, BOOL), 1)
    return trial(d.flag(), values((1,))[0], mask, x, out)


def cases(kernel: Kernel) -> list[Case]:
    dtype = DTYPES[kernel.type]
    return [timed_case(partial(trial, True, dtype.type(0)), BOOL, dtype, dtype)]
