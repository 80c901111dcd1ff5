"""Table look-up."""

from functools import partial

from ukern.core.arrays import UINT8, Array
from ukern.core.kernels import Kernel
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_shape, draw_unary, map_trial, timed_case
from ..memory import random_array
from ..trial import Case, Trial


def trial(table: Array, a: Array, out: Array) -> Trial:
    return map_trial(maps.lookup, (table.tobytes(),), lambda a: (table[a], None), a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    table = d.rng.permutation(256).astype(UINT8)
    return trial(table, *draw_unary(d, d.values(draw_shape(d, kernel), UINT8), UINT8))


def cases(kernel: Kernel) -> list[Case]:
    return [timed_case(partial(trial, random_array((256,), UINT8)), UINT8, UINT8)]
