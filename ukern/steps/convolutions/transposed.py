"""A transposed convolution's weights, as those of one plain convolution for each *phase*.

Input pixel i meets tap k at output i * stride + k * dilation. So the outputs that lie a stride apart
all take the same few taps, and are a convolution of the input by those, in reverse, at stride 1.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape
from ..filters import Weights
from ..window import Pair, Window


def spacing(window: Window, axis: int) -> int:
    """From one tap of a phase to its next."""
    return window.stride[axis] // gcd(window.stride[axis], window.dilation[axis])


def first_taps(window: Window) -> Iterator[Pair]:
    """Of each phase. Outputs that are in none of these take no tap at all."""
    down, across = (range(min(spacing(window, a), window.kernel[a])) for a in (0, 1))
    return product(down, across)


def _taps(values: Array, window: Window, first: Pair) -> Array:
    picked = values[:, :, first[0] :: spacing(window, 0), first[1] :: spacing(window, 1)]
    return picked[:, :, ::-1, ::-1]


def split(w: Weights) -> Iterator[Weights]:
    down, across = (d // gcd(s, d) for s, d in zip(w.window.stride, w.window.dilation, strict=True))
    for first in first_taps(w.window):
        values = np.ascontiguousarray(_taps(w.values, w.window, first))
        height, width = values.shape[2:]
        dilation = down if height > 1 else 1, across if width > 1 else 1
        yield w._replace(values=values, window=Window((height, width), dilation=dilation))


def joined(phases: Sequence[Array], shape: Shape, window: Window) -> Array:
    """The values that were split."""
    values = np.empty(shape, phases[0].dtype)
    for first, phase in zip(first_taps(window), phases, strict=True):
        _taps(values, window, first)[...] = phase
    return values
