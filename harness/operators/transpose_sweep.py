"""Transposes as users bring them, from 1 KB to 128 MB."""

from math import prod

import numpy as np

from ukern.core.views import Shape

from ..draws import Draw
from ..families.transpose import timed
from ..memory import random_array
from ..trial import Case, Trial

DTYPES = ("uint8", "uint8", "uint16", "float16", "float32", "float32", "float64", "int32")
FEWEST_BITS, MOST_BITS = 10, 27  # of the size in bytes

Axes = tuple[int, ...]


def _lengths(d: Draw, elements: float, rank: int) -> Shape:
    """About that many elements, cut at random."""
    weights = d.rng.dirichlet([4] * rank)
    return tuple(max(2, round(elements**weight)) for weight in weights)


def _matrix(d: Draw, elements: float) -> tuple[Shape, Axes]:
    return _lengths(d, elements, 2), (1, 0)


def _thin(d: Draw, elements: float) -> tuple[Shape, Axes]:
    short = d.integer(2, 24)
    return (max(2, round(elements / short)), short)[:: d.choice((1, -1))], (1, 0)


def _near_power_of_two(d: Draw, elements: float) -> tuple[Shape, Axes]:
    side = (1 << int(np.log2(elements) / 2)) + d.integer(-1, 1)
    return (side, side), (1, 0)


def _image(d: Draw, elements: float) -> tuple[Shape, Axes]:
    channels = d.choice((3, 3, 4))
    height = max(2, round((elements / channels * 0.75) ** 0.5))
    width = height * 4 // 3
    if d.integer(0, 2) == 2:
        return (channels, height, width), (1, 2, 0)
    return (height, width, channels), d.choice(((1, 0, 2), (2, 0, 1)))


def _feature_maps(d: Draw, elements: float) -> tuple[Shape, Axes]:
    channels = d.choice((3, 8, 16, 24, 64, 96, 256))
    batch = d.choice((1, 2, 8, 32)) if elements > 512 * channels else 1
    side = max(2, round((elements / channels / batch) ** 0.5))
    if d.flag():
        return (batch, channels, side, side), (0, 2, 3, 1)
    return (batch, side, side, channels), (0, 3, 1, 2)


def _permutation(d: Draw, elements: float) -> tuple[Shape, Axes]:
    rank = d.integer(3, 6)
    axes = d.permutation(rank)
    return _lengths(d, elements, rank), axes[::-1] if axes == tuple(range(rank)) else axes


KINDS = (_matrix, _thin, _near_power_of_two, _image, _feature_maps, _permutation)


def sweep(d: Draw) -> Case:
    dtype = np.dtype(d.choice(DTYPES))
    # The smaller of two draws: large arrays are rarer in use, and slow to time.
    size = 2 ** d.rng.uniform(FEWEST_BITS, MOST_BITS, 2).min()
    shape, axes = d.choice(KINDS)(d, size / dtype.itemsize)
    view, axis = d.choice(("", "", "", "", "cropped", "stepped")), int(np.argmax(shape))
    if view == "stepped" and prod(shape) * dtype.itemsize > 1 << MOST_BITS - 2:
        view = "cropped"

    def build() -> Trial:
        whole, cut = list(shape), [slice(None)] * len(shape)
        if view == "cropped":
            whole[axis], cut[axis] = shape[axis] + 5, slice(3, -2)
        elif view == "stepped":
            whole[axis], cut[axis] = 2 * shape[axis], slice(None, None, 2)
        return timed(random_array(tuple(whole), dtype)[tuple(cut)], axes)

    parts = dtype.name, "x".join(map(str, shape)), "axes_" + "".join(map(str, axes)), view
    return Case("/".join(filter(None, ("transpose", *parts))), build, "transpose")
