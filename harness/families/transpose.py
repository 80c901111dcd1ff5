"""Transposes."""

from functools import partial
from math import prod

import numpy as np

import ukern
from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.program import Work

from ..draws import Draw
from ..memory import aligned, random_array
from ..trial import Case, Trial

SIDES = (32, 64, 117, 128, 256, 512, 1024)
LARGE_SIDES = (2048, 4096)
# By element size: the dtype, and the axis that makes three bytes one element.
ELEMENTS = {1: ("u1", ()), 2: ("u2", ()), 3: ("u1", (3,)), 4: ("i4", ()), 8: ("f8", ())}


def trial(x: Array, axes: tuple[int, ...], out: Array) -> Trial:
    def reference() -> tuple[Array, None]:
        return x.transpose(axes).astype(x.dtype.newbyteorder("=")), None

    elements = prod(x.shape[:2] if axes == (1, 0, 2) else x.shape)
    return Trial(ukern.transpose, (x, axes), {"out": out}, reference, elements, Work(2 * x.nbytes))


def timed(x: Array, axes: tuple[int, ...], past_line: int = 0) -> Trial:
    return trial(x, axes, aligned(np.zeros_like(x.transpose(axes), order="C"), past_line))


def square(size: int, side: int, past_line: int = 0) -> Trial:
    dtype, pixel = ELEMENTS[size]
    x = random_array((side, side, *pixel), dtype, past_line=past_line)
    return timed(x, (1, 0, 2)[: x.ndim], past_line)


def draw(d: Draw, kernel: Kernel) -> Trial:
    dtype, pixel = ELEMENTS[kernel.element_size]
    tiles = d.choice((2, 9))  # from 8 tiles up, kernels align their grid
    height, width, dense = d.around(kernel.rows, tiles), d.around(kernel.columns, tiles), len(pixel)
    if (
        kernel.strategy in ("prefetch", "stream", "buffered") and d.flag()
    ):  # several panels each way
        height, width = height + 256, width + 16 * kernel.columns
    x = d.array((height, width, *pixel), dtype, dense + d.integer(1, 2))
    out = d.array((width, height, *pixel), dtype, dense + d.integer(1, 2))
    return trial(x[:, ::-1] if d.flag() else x, (1, 0, 2)[: x.ndim], out)


def draw_call(d: Draw) -> Trial:
    rank = d.integer(0, 5)
    longest = (1, 300, 150, 70, 20, 7)[rank]
    shape = tuple(d.choice((d.integer(1, 4), d.integer(0, longest))) for _ in range(rank))
    dtype, axes = d.choice(("u1", "i2", "f4", "i8")), d.permutation(rank)
    x = d.array(shape, dtype)
    x = np.flip(x, tuple(axis for axis in range(rank) if d.flag())) if rank else x
    return trial(x, axes, d.array(tuple(shape[a] for a in axes), dtype))


def cases(kernel: Kernel) -> list[Case]:
    return [Case(str(side), partial(square, kernel.element_size, side)) for side in SIDES]


def standard() -> list[Case]:
    def frame() -> Array:
        return random_array((1080, 1920, 3), "u1")

    squares = [
        Case(f"transpose/x{8 * size}/{side}{note}", partial(square, size, side, past_line), group)
        for group, sides, past_line, note in (
            ("transpose", SIDES, 0, ""),
            ("transpose, large", LARGE_SIDES, 0, ""),
            ("transpose, 16 bytes off a line", (256, 512, 1024, *LARGE_SIDES), 16, "+16"),
        )
        for size in ELEMENTS
        for side in sides
    ]
    group = "transpose, 1080p frame"
    return [
        *squares,
        Case("transpose/rgb/1080p", lambda: timed(frame(), (1, 0, 2)), group),
        Case("transpose/rgb/1080p_rot90", lambda: timed(np.rot90(frame()), (0, 1, 2)), group),
        Case("transpose/rgb/1080p_to_chw", lambda: timed(frame(), (2, 0, 1)), group),
    ]
