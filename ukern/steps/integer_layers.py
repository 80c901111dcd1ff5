"""Layers with constant 8-bit weights, whose input's scale and zero point come at run time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import FLOAT32, INT8, INT32, UINT8, Allocate, Array
from ..core.builder import Builder
from ..core.choices import Chooser, Decision
from ..core.formats import format_for
from ..core.views import View
from ..quant import LiveQuant
from .epilogue import Epilogue, Requantisation
from .products import multiply
from .products.narrow import NO_EXCESS, gains_by_narrowing, narrowed
from .products.operands import Narrow, Operand
from .products.tiles import panels_for
from .products.weights import Layout, flipped, packed, unpacked
from .relayout import relayout
from .window import Window


class IntegerWeights(NamedTuple):
    values: Array  # (groups, a group's outputs, K)
    zeros: Array  # of their type: one, or one for each output


@dataclass(frozen=True, eq=False)
class IntegerFilter:
    """The weights as int8, less their zero points if that fits."""

    layout: Layout
    data: Array
    sums: Array
    zeros: Array
    narrow_steps: int
    excess: Array
    decisions: list[Decision]

    @property
    def nbytes(self) -> int:
        return sum([array.nbytes for array in (self.data, self.sums, self.zeros, self.excess)])

    def unpacked(self) -> IntegerWeights:
        values = unpacked(self.layout, self.data, INT8)
        column, k, excess = self.excess[:-1].T
        values[0, column, k] += excess.astype(INT8)
        return IntegerWeights(values, self.zeros.astype(INT8))

    def operand(self, b: Builder, scales: Array | None) -> Operand:
        live = LiveQuant(b.shared(self.zeros), None if scales is None else b.shared(scales))
        live = live if self.zeros.any() else live._replace(known=0)
        excess = b.shared(self.excess).sliced(0, 0, 1)  # its length must not tell layers apart
        narrow = Narrow(self.narrow_steps, excess if len(self.excess) > 1 else None)
        packed = self.layout.operand(b.shared(self.data))
        return packed._replace(sums=b.shared(self.sums), live=live, narrow=narrow)


def pack_integers(weights: IntegerWeights, chooser: Chooser, allocate: Allocate) -> IntegerFilter:
    values, zeros = flipped(weights.values, INT8), flipped(weights.zeros, INT8).astype(INT32)
    zeros = zeros.reshape(values.shape[:2]) if (zeros != zeros[0]).any() else zeros[:1].copy()
    if (
        zeros.any()
        and (values.min(-1) - zeros).min() >= -128
        and (values.max(-1) - zeros).max() < 128
    ):
        values, zeros = values - zeros.astype(INT8)[..., None], np.zeros(1, INT32)
    sums, steps, excess = values.sum(-1, INT32), 0, NO_EXCESS
    if len(values) == 1 and gains_by_narrowing(chooser.target):
        cut, steps, excess = narrowed(values[0].T)
        values = cut.T[None]
    panels = panels_for(chooser, "conv", format_for(INT8, INT8), *values.shape[1:])
    layout, data = packed(values, panels, with_sums=False, allocate=allocate)
    sums = np.ascontiguousarray(sums)
    return IntegerFilter(layout, data, sums, zeros, steps, excess, chooser.decisions)


def dense(b: Builder, left: Operand, right: Operand, y: View, e: Epilogue) -> None:
    """The room for the scales is taken here, so that layers that are alike are planned once."""
    room = b.temporary((8 * right.length + 4,), UINT8)
    multiply(b, left, right, y, e._replace(requantisation=Requantisation(room=room)))
    b.release(room)
    last = b.steps[-1]
    if y.dtype == FLOAT32 and last.driver == "product":
        b.steps[-1] = last._replace(result=y)


def _padded(b: Builder, x: View, zero: View, window: Window) -> View:
    """A temporary NHWC image, whose padding is the zero point."""
    (images, height, width, channels), (top, left, _, _) = x.shape, window.padding
    padded = b.temporary((images, *window.padded(height, width), channels), UINT8)
    if any(window.padding):
        relayout(b, zero.as_strided(padded.shape, (0,) * 4), padded)
    relayout(b, x, padded.sliced(1, top, top + height).sliced(2, left, left + width))
    return padded


def convolve(
    b: Builder, left: Operand, right: Operand, y: View, window: Window, e: Epilogue
) -> None:
    """From an NHWC image to a dense one. Each window is copied out, as (height, width, channels)."""
    assert left.live
    (groups, each, depth), (images, height, width, _) = right.view.shape, y.shape
    padded = _padded(b, left.view, left.live.zeros, window)
    (image, row, pixel, _), channels = padded.strides, padded.shape[3] // groups
    (down, across), (apart, beside) = window.stride, window.dilation
    windows = padded.as_strided(
        (groups, images, height, width, *window.kernel, channels),
        (channels, image, down * row, across * pixel, apart * row, beside * pixel, 1),
    )
    rows, pixels = b.temporary(windows.shape, UINT8), images * height * width
    relayout(b, windows, rows)
    b.release(padded)
    left = left._replace(view=rows.as_strided((groups, pixels, depth), (pixels * depth, depth, 1)))
    bias = e.bias and e.bias.as_strided((groups, 1, each), (4 * each, 0, 4))
    out = y.as_strided((groups, pixels, each), (4 * each, 4 * each * groups, 4))
    multiply(b, left, right, out, e._replace(bias=bias))
    b.release(rows)
