"""An 8-bit convolution in narrow groups, as a product in fewer and wider ones.

Neighbouring groups share a block-diagonal matrix. Its zeros add nothing to an integer sum, and
they fill lanes that would otherwise be idle.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Allocate, Array
from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.target import Target
from ...core.views import ceil_div
from ..filters import Filter, Packing, Weights
from ..layers import Convolution, Layer
from .gemm import IMPLICIT_GEMM, PIXELS

WIDEST_GROUP = 15  # outputs
MOST_JOINED = 16  # groups


def _applies(_: Target, w: Weights) -> bool:
    narrow = w.groups > 1 < w.values.shape[1] and len(w.values) // w.groups <= WIDEST_GROUP
    return narrow and bool(w.quants)


def _count(target: Target, w: Weights) -> int:
    """How many groups to join."""
    outputs, depth, height, width = w.values.shape
    each, lanes = outputs // w.groups, max(1, target.vector_bytes // 4)
    masks = "masks" in target.best("gemm", w.format.name)[0].capabilities

    def cycles(count: int) -> float:
        # Without masks, a last vector that is not full passes through a buffer.
        ragged = 9 * (count * each % lanes != 0 and not masks)
        steps: int = height * width * w.format.steps(count * depth)
        return (ceil_div(count * each, lanes) * (steps + 3) + ragged) / count

    return min((n for n in range(1, MOST_JOINED + 1) if w.groups % n == 0), key=cycles)


def _diagonal(outputs: int, groups: int, count: int) -> tuple[Array, Array]:
    """Indexes each output, and its own among the `count` groups that are joined."""
    channels = np.arange(outputs)
    return channels, channels // (outputs // groups) % count


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    assert w.quants
    count, (outputs, depth, *kernel) = _count(chooser.target, w), w.values.shape
    values = np.empty((outputs, count, depth, *kernel), w.values.dtype)
    values[...] = w.quants.weight.zero_points.reshape(-1, 1, 1, 1, 1)
    values[_diagonal(outputs, w.groups, count)] = w.values
    joined = w._replace(values=values.reshape(outputs, -1, *kernel), groups=w.groups // count)
    return IMPLICIT_GEMM.pack(joined, chooser, allocate)


def _as_packed(f: Filter) -> Filter:
    assert f.packing.layout
    groups, (outputs, depth, *kernel) = f.packing.layout.shape[0], f.shape
    return replace(f, groups=groups, shape=(outputs, depth * f.groups // groups, *kernel))


def _unpack(f: Filter) -> Array:
    values = IMPLICIT_GEMM.unpack(_as_packed(f)).reshape(f.shape[0], -1, *f.shape[1:])
    return values[_diagonal(f.shape[0], f.groups, values.shape[1])]


def _for_image(b: Builder, layer: Layer) -> Layer:
    assert layer.filter
    return layer._replace(algorithm=PIXELS, filter=_as_packed(layer.filter))


JOINED = Convolution(PIXELS._replace(name="joined"), _applies, _pack, _unpack, for_image=_for_image)
