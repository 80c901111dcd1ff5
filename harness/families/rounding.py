"""The rounding of rows to runs of int8, as the products with block weights show it."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..trial import Case, Trial
from .blockwise import draw_product, timed


def draw(d: Draw, kernel: Kernel) -> Trial:
    bits, block = int(kernel.strategy[1:]), kernel.columns * d.choice((1, 3))
    return draw_product(d, d.integer(1, 9), d.integer(1, 20), bits, block, True)


def cases(kernel: Kernel) -> list[Case]:
    build = partial(timed, 64, 1024, 1, int(kernel.strategy[1:]), True, kernel.columns)
    return [Case(f"64x1024 in runs of {kernel.columns} for {kernel.strategy}", build)]
