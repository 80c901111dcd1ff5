"""The copy of an image that a product reads: with dense channels, and its padding spelled out."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from ...core.arrays import UINT8, native
from ...core.builder import Builder
from ...core.sizes import is_free
from ...core.views import View
from ..layers import Layer, image_buffer
from ..products.staging import line_stride
from ..relayout import relayout
from ..window import Window

ZERO_RUN = 4096  # bytes of padding that one move writes


def product_input(b: Builder, x: View, rows: int, columns: int) -> View:
    pixel = x.shape[3] * x.dtype.itemsize
    if pixel % b.target.costs.aliasing_stride == 0:
        pixel = line_stride(pixel)
    shape = x.shape[0], rows, columns, x.shape[3]
    return image_buffer(b, shape, native(x.dtype), pixel, slack=4)


def _fill(b: Builder, layer: Layer, copy: View, runs: Iterable[tuple[int, int, int]]) -> None:
    """Writes padding into each image. A run is its first byte, its count of rows and its bytes."""
    assert layer.filter
    quants, (image, row, pixel, _) = layer.filter.quants, copy.strides
    zeros = b.constant(np.full(ZERO_RUN, quants.input.zero_point if quants else 0, UINT8))
    for start, count, size in runs:
        run = (
            pixel if is_free(size) and pixel <= ZERO_RUN else ZERO_RUN
        )  # so that none is left over
        whole, rest = divmod(size, run)
        for skip, pieces, piece in (0, whole, run), (size - rest, 1, rest):
            shape = copy.shape[0], count, pieces, piece
            edge = copy.as_strided(shape, (image, row, run, 1), start + skip)
            relayout(b, zeros.as_strided(shape, (0, 0, 0, 1)), edge._replace(dtype=UINT8))


def _padded(b: Builder, layer: Layer, x: View) -> View:
    """A copy of a product's input with its padding spelled out."""
    _, height, width, _ = x.shape
    top, left, bottom, right = layer.window.padding
    copy = product_input(b, x, top + height + bottom, left + width + right)
    image, row, pixel, _ = copy.strides
    # A row's right edge and the next one's left edge are one run of bytes.
    runs = (
        (0, 1, top * row + left * pixel),
        (top * row + (left + width) * pixel, max(height - 1, 0), (right + left) * pixel),
        ((top + height - 1) * row + (left + width) * pixel, 1, right * pixel + bottom * row),
    )
    if any(layer.window.padding):
        _fill(b, layer, copy, runs if height else [(0, 1, image)])
    relayout(b, x, copy.sliced(1, top, top + height).sliced(2, left, left + width))
    return copy


def _has_gaps(layer: Layer) -> bool:
    """Whether the taps are so far apart that no window reads the pixels between them."""
    w = layer.window
    return any(w.kernel[a] > 1 and w.dilation[a] > w.span(a, layer.shape[a]) for a in (0, 1))


def _gathered(b: Builder, layer: Layer, x: View) -> tuple[Layer, View]:
    """Like `_padded`, but without those gaps; and the layer whose taps lie that much closer."""
    w, bands, dilation = layer.window, [], []
    sides = [w.gathered(axis, layer.shape[axis]) for axis in (0, 1)]
    copy = product_input(b, x, *sides)
    if any(w.padding):
        _fill(b, layer, copy, [(0, 1, copy.strides[0])])
    for axis, side in enumerate(sides):
        span, apart = w.span(axis, layer.shape[axis]), w.dilation[axis]
        length, inside = span if apart > span else side, []
        for tap in range(side // length):
            origin = tap * apart - w.padding[axis]
            start, stop = max(origin, 0), min(origin + length, x.shape[axis + 1])
            shift = tap * length - origin
            inside += [((start, stop), (start + shift, stop + shift))] * (start < stop)
        bands.append(inside)
        dilation.append(min(apart, span))
    for (rows, to_rows), (columns, to_columns) in product(*bands):
        part = x.sliced(1, *rows).sliced(2, *columns)
        relayout(b, part, copy.sliced(1, *to_rows).sliced(2, *to_columns))
    closer = Window(w.kernel, w.stride, (dilation[0], dilation[1]))
    return layer._replace(window=closer, skips_padding=False), copy


def _skipping_rows(layer: Layer, x: View) -> tuple[Layer, View]:
    """Leaves out the rows that a filter one pixel high strides over, so that they are not copied."""
    window = layer.window
    if window.kernel[0] > 1 or window.padding[0] or window.padding[2]:
        return layer, x
    strides = (x.strides[0], x.strides[1] * window.stride[0], *x.strides[2:])
    x = x.as_strided((x.shape[0], layer.shape[0], *x.shape[2:]), strides)
    return layer._replace(window=window._replace(stride=(1, window.stride[1]))), x


def padded_input(b: Builder, layer: Layer, x: View) -> tuple[Layer, View]:
    layer, x = _skipping_rows(layer, x)
    return _gathered(b, layer, x) if _has_gaps(layer) else (layer, _padded(b, layer, x))
