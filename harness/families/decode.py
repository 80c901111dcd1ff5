"""The decoding of block weights, as the float products of many rows show it."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..trial import Case, Trial
from .blockwise import bits_of, draw_product, timed


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, n = d.around(6, d.choice((3, 3, 50))), d.around(d.choice((16, 64)), 4)
    return draw_product(d, m, n, bits_of(kernel), d.choice((32, 16, 48, 128, 512)), False)


def cases(kernel: Kernel) -> list[Case]:
    return [Case("1x512x256", partial(timed, 1, 512, 256, bits_of(kernel), False))]
