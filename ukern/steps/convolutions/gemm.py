"""A dense or grouped convolution as a product whose rows are the pixels' windows, read in place.

A row of the weights is (part, ky, kx, channel), and each run of K is padded to whole groups.
Weights that were rounded to bfloat16 have leave to round the pixels too.
"""

from math import prod

import numpy as np

from ...core.arrays import FLOAT16, FLOAT32, INT8, Allocate, Array
from ...core.bfloat16 import BFLOAT16, planned_dtype, public_dtype
from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.formats import Format, format_for, rounded_format
from ...core.sizes import is_free
from ...core.target import Target
from ...core.views import View, ceil_div
from ..elementwise import elementwise
from ..filters import Filter, Packing, Weights
from ..layers import Algorithm, Convolution, Layer, has_dense_channels
from ..maps import convert
from ..phases import CONVOLUTION
from ..products import multiply
from ..products.operands import Image, Operand
from ..products.tiles import panels_for
from ..products.weights import converted, packed, unpacked
from ..relayout import relayout
from ..window import Window
from .padding import padded_input, product_input


def _int8_parts(w: Weights) -> list[Array]:
    """One to three arrays whose sum is the weights less their zero points."""
    values, zeros = w.signed()
    if not zeros.any():
        return [values]
    rest, parts = values - zeros.reshape(-1, 1, 1, 1), list[Array]()
    while rest.any() or not parts:
        parts.append(np.clip(rest, -128, 127).astype(INT8))
        rest = rest - parts[-1]
    return parts


def _gains_by_rounding(w: Weights, target: Target) -> bool:
    """Half a vector of outputs runs as fast in float32, and short sums would not repay the rounding."""
    wide = min(len(w.values) // w.groups, prod(w.values.shape[1:])) > target.vector_bytes // 8
    return w.method.may_round and not w.quants and wide and target.gains_by_bfloat16


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    (outputs, channels, _, width), format = w.values.shape, w.format
    if _gains_by_rounding(w, chooser.target):
        format = format if _on_planes(w) else rounded_format()
        w = w._replace(values=converted(w.widened().values, BFLOAT16))
    elif w.values.itemsize == 2:
        w = w._replace(values=w.values.view(planned_dtype(w.values.dtype)))
        format = format_for(w.values.dtype, w.values.dtype)
    # Few channels would leave each tap's group mostly empty, but a run cannot span dilated taps.
    whole_rows = w.groups == w.window.dilation[1] == 1 and format.padded(channels) > channels
    parts, run = _int8_parts(w) if w.quants else [w.values], channels * (width if whole_rows else 1)
    rows = np.stack(parts, 1) if len(parts) > 1 else parts[0][:, None]
    rows = rows.transpose(0, 1, 3, 4, 2).reshape(outputs, -1, run)
    if missing := format.padded(run) - run:
        rows = np.pad(rows, [(0, 0), (0, 0), (0, missing)])
    rows = rows.reshape(w.groups, outputs // w.groups, -1)
    panels = None if _on_planes(w) else panels_for(chooser, "conv", format, *rows.shape[1:])
    layout, data = packed(rows, panels, with_sums=False, allocate=allocate)
    return Packing(data, layout, len(parts), whole_rows)


def _format(f: Filter) -> Format:
    """That of its packing."""
    assert f.packing.layout
    return f.packing.layout.format


def _may_round(layer: Layer) -> bool:
    assert layer.filter and layer.weights
    return layer.filter.method.may_round and layer.weights.dtype == BFLOAT16


def _unpack(f: Filter) -> Array:
    (outputs, channels, height, width), (data, layout, parts, whole_rows, _) = f.shape, f.packing
    assert layout
    run = channels * (width if whole_rows else 1)
    rows = unpacked(layout, data, layout.dtype).reshape(outputs, -1, _format(f).padded(run))
    if layout.dtype == BFLOAT16:
        rows = converted(rows, FLOAT32) if f.method.may_round else rows.view(public_dtype())
    rows = rows[..., :run].reshape(outputs, parts, height, width, channels)
    total = rows.sum(1) + f.totals.zeros.reshape(-1, 1, 1, 1) if f.totals else rows[:, 0]
    return total.transpose(0, 3, 1, 2)


def _cycles(target: Target, layer: Layer) -> float:
    f = layer.filter
    assert f
    vectors = f.groups * ceil_div(layer.shape[2] // f.groups, max(1, target.vector_bytes // 4))
    return vectors * (prod(layer.window.kernel) * _format(f).steps(f.shape[1]) + 3)


def _reads_in_place(target: Target, layer: Layer, x: View) -> bool:
    assert layer.filter
    whole_groups = layer.group[0] % layer.filter.format.group == 0
    return has_dense_channels(x) and not any(layer.window.padding) and whole_groups


def is_mostly_padding(target: Target, layer: Layer) -> bool:
    """Whether so many of a float product's taps lie above or below the image that bands of rows pay."""
    (top, _, bottom, _), (height, width, _) = layer.window.padding, layer.shape
    weights = layer.weights
    if is_free(height) or 4 * (top + bottom) < layer.input[0]:
        return False
    if not (layer.panels and weights and weights.dtype in (FLOAT32, FLOAT16, BFLOAT16)):
        return False
    bands = layer.window.bands(0, layer.input[0])
    # Each band reads its weights anew, which costs as much as some more pixels would.
    extra = target.costs.band_pixels[weights.nbytes > target.caches.l2 // 2]
    cost = sum(max(len(taps), 1) * (len(rows) * width + extra) for rows, taps in bands)
    return cost < 0.93 * layer.window.kernel[0] * (height * width + extra)


def _rounded(b: Builder, x: View) -> View:
    """A temporary copy in bfloat16."""
    copy = product_input(b, x._replace(dtype=BFLOAT16), *x.shape[1:3])
    elementwise(b, convert(FLOAT32, BFLOAT16), copy, x)
    return copy


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    """`x` holds the layer's padding."""
    assert layer.filter
    # Windows overlap, so their pixels are rounded first. The driver rounds plain rows as it goes.
    rounds = _format(layer.filter).is_paired and layer.window.kernel != (1, 1)
    source = _rounded(b, x) if rounds else x
    if layer.skips_padding:
        _add_bands(b, layer, source, y)
    else:
        add_band(b, layer, source, y, range(layer.window.kernel[0]))
    if rounds:
        b.release(source)


def _add_bands(b: Builder, layer: Layer, x: View, y: View) -> None:
    e = layer.epilogue
    for rows, taps in layer.window.bands(0, layer.input[0]):
        first, last = rows.start, rows.stop
        residual = e.residual and e.residual.sliced(1, first, last)
        band = layer._replace(epilogue=e._replace(residual=residual))
        below = x.sliced(1, first * layer.window.stride[0], x.shape[1])
        add_band(b, band, below, y.sliced(1, first, last), taps or range(1))


def rows_follow(view: View) -> bool:
    return 1 in view.shape[1:3] or view.strides[1] == view.shape[2] * view.strides[2]


def _weights(layer: Layer, depth: int) -> Operand:
    """As (groups, a group's channels, one run of K)."""
    assert layer.weights
    weights = layer.weights.mT
    return Operand(weights._replace(shape=(*weights.shape[:2], depth)), layer.panels, padded=True)


def add_band(b: Builder, layer: Layer, x: View, y: View, taps: range, skipped: int = 0) -> None:
    """Rows of the output that all take these rows of the window.

    The packed filter has `skipped` taps before the window's first.
    """
    f, window, residual = layer.filter, layer.window, layer.epilogue.residual
    assert f
    (images, height, width, outputs), format = y.shape, f.format
    groups, channels = x.shape[3] // f.shape[1], f.shape[1]
    image, row, pixel, channel = x.strides
    channel = channel if x.shape[3] > 1 else x.dtype.itemsize  # a run of taps goes by this stride
    columns, (down, across) = window.kernel[1], window.dilation
    depth, each = format.padded(channels), outputs // groups
    whole_groups = channels % _format(f).group == 0
    adjoin = groups == across == 1 and pixel == channels * x.dtype.itemsize and whole_groups
    if f.packing.whole_rows or adjoin:  # a row of taps is one run
        depth, columns = format.padded(channels * columns), 1
    offsets = tuple(ky * down * row + kx * across * pixel for ky in taps for kx in range(columns))
    offsets *= f.packing.parts

    # The image's rows make one matrix if the output allows, or else each is a matrix of its own.
    steps = (image, window.stride[0] * row, window.stride[1] * pixel, channel)
    corners = x.as_strided((images, height, width, groups * channels), steps)
    joined = all(map(rows_follow, filter(None, (y, residual, None if layer.panels else corners))))

    def matrices(view: View, count: int = each) -> View:
        image, row, pixel, channel = view.strides
        if joined:
            sides, strides = (1, groups, height * width), (0, pixel if width > 1 else row)
        else:
            sides, strides = (height, groups, width), (row, pixel)
        group = view.shape[3] // groups * channel
        shape = view.shape[0], *sides, count
        return view.as_strided(shape, (image, strides[0], group, strides[1], channel))

    def by_group(view: View) -> View:
        size = view.dtype.itemsize
        return view.as_strided((groups, 1, each), (size * each, 0, size))

    jump = steps[1] - width * steps[2] if joined and not rows_follow(corners) else 0
    if jump and x.dtype == FLOAT32 and _format(f).is_paired:  # the driver rounds only plain rows
        copy = _rounded(b, corners)
        add_band(b, layer._replace(window=Window()), copy, y, taps, skipped)
        b.release(copy)
        return
    skipped += taps.start * columns
    gather = Image(offsets, width, jump, skipped) if jump or skipped or offsets != (0,) else None
    left = Operand(matrices(corners, depth), image=gather, padded=True, tiled=True)
    epilogue = layer.epilogue.viewed(by_group, matrices)
    right = _weights(layer, depth)
    multiply(b, left, right, matrices(y), epilogue, CONVOLUTION, _may_round(layer))


def dense(b: Builder, layer: Layer, x: View, y: View) -> None:
    """A 1×1 layer as one plain product, from (..., rows, in) to (..., rows, out), of rank 3 or more."""
    assert layer.filter
    (*outer, rows, channels), parts = x.shape, layer.filter.packing.parts
    depth, size = layer.filter.format.padded(channels), x.dtype.itemsize
    has_dense_rows = y.shape[-1] == 1 or y.strides[-1] == y.dtype.itemsize
    source, target = x, y if has_dense_rows else b.temporary(y.shape, y.dtype)
    # The 8-bit kernels read whole groups of K. Past the last channel, the weights are zero.
    if layer.filter.quants and (depth > channels or x.strides[-1] != size):
        source = b.temporary((*outer, rows, depth), x.dtype)
        relayout(b, x, source.sliced(-1, 0, channels))
    left = Operand(source, image=Image((0,) * parts, rows, 0) if parts > 1 else None, padded=True)
    epilogue = layer.epilogue.viewed(lambda v: v.broadcast((1, 1, *v.shape)), lambda v: v)
    right = _weights(layer, depth)
    multiply(b, left, right, target, epilogue, may_round=_may_round(layer))
    if source is not x:
        b.release(source)
    if target is not y:
        relayout(b, target, y)
        b.release(target)


def _on_planes(w: Weights) -> bool:
    """A float 1×1 filter on planar images is the left side of a plain product with the planes."""
    plain = w.values.shape[2:] == w.window.stride == (1, 1) and not any(w.window.padding)
    return w.planar and plain and not w.quants


PLANES = Algorithm("planes_gemm", _cycles, _lower, is_product=True, tiles=False)
PIXELS = Algorithm("gemm", _cycles, _lower, _reads_in_place, padded_input, has_dense_channels, True)
PLANES_GEMM = Convolution(PLANES, lambda _, w: _on_planes(w), _pack, _unpack)
IMPLICIT_GEMM = Convolution(PIXELS, lambda *_: True, _pack, _unpack)
