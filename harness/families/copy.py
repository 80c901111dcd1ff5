"""Strided copies, through ukern.transpose."""

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial
from .transpose import timed, trial


def draw(d: Draw, kernel: Kernel) -> Trial:
    size = d.choice((d.choice((1, 2, 4, 8, 16)), d.integer(1, 65), d.around(kernel.columns, 5)))
    rows, columns = d.around(kernel.rows), d.around(kernel.rows)
    x = d.array((rows, columns, size), "u1", 1)
    return trial(x, (1, 0, 2), d.array((columns, rows, size), "u1", 1))


def cases(kernel: Kernel) -> list[Case]:
    return [
        Case("16x16x512", lambda: timed(random_array((16, 16, 512), "u1"), (1, 0, 2))),
        Case("100x100x12", lambda: timed(random_array((100, 100, 12), "u1"), (1, 0, 2))),
    ]
