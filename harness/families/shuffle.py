"""Byte shuffles, through ukern.transpose."""

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial
from .transpose import timed, trial


def draw(d: Draw, kernel: Kernel) -> Trial:
    channels, dtype = kernel.rows, d.choice(("u1", "u2", "u4", "u8"))
    rows, pixels = d.integer(1, 3), d.around(kernel.columns, 4, least=kernel.columns)
    direction = d.choice((1, -1))
    if channels == 1 or (channels % 2 and d.flag()):  # swapped channels, or a mirror
        x = d.array((rows, pixels, channels), "u1" if channels > 1 else dtype, 2)
        flipped = x[:, :, ::-1] if direction < 0 < channels - 1 else x[:, ::-1]
        return trial(flipped, (0, 1, 2), d.array(x.shape, x.dtype, 2))
    planes, groups = (rows, channels, pixels), (rows, pixels, channels)
    if d.flag():
        x, out = d.array(groups, dtype, 2)[:, :, ::direction], d.array(planes, dtype, 1)
    else:
        x, out = d.array(planes, dtype, 1)[:, :, ::direction], d.array(groups, dtype, 2)
    return trial(x, (0, 2, 1), out)


def cases(kernel: Kernel) -> list[Case]:
    channels = kernel.rows
    if channels == 1:
        return [Case("65536_mirrored", lambda: timed(random_array((65536,), "u1")[::-1], (0,)))]
    return [Case(f"16384x{channels}", lambda: timed(random_array((16384, channels), "u1"), (1, 0)))]
