"""A float convolution whose taps lie far apart, as one product for each tap that meets the image.

The output is cut into rectangles in which every pixel has the same taps inside the image. Each is
an unpadded convolution by that part of the filter, so padding is neither stored nor multiplied.
Sums grow in the order of the taps, whatever the tiles.
"""

from functools import partial
from itertools import chain, product
from math import prod

from ...core.builder import Builder
from ...core.target import Target
from ...core.views import View, ceil_div, even
from ..epilogue import Epilogue
from ..layers import Layer, Patch, has_dense_channels
from ..relayout import relayout
from ..window import Band, Window
from . import gemm
from .padding import product_input

FEWEST_TILE_PIXELS = 48  # each tile reads the weights anew
MOST_RECTANGLES = 81


def _bands(layer: Layer) -> list[list[Band]]:
    return [layer.window.bands(axis, layer.input[axis]) for axis in (0, 1)]


def pays(target: Target, layer: Layer) -> bool:
    """Whether it beats one product over a padded copy."""
    window, weights = layer.window, layer.weights
    if not (layer.algorithm is gemm.PIXELS and layer.filter and weights):
        return False
    if layer.filter.quants or layer.filter.packing.whole_rows:
        return False
    if max(window.dilation) == 1 or not any(window.padding):
        return False
    bands = _bands(layer)
    if prod(map(len, bands)) > MOST_RECTANGLES or not all(band.taps for band in chain(*bands)):
        return False
    extra = target.costs.band_pixels[weights.nbytes > target.caches.l2 // 2]
    cost = sum(
        len(down.taps) * len(across.taps) * (len(down.outputs) * len(across.outputs) + extra)
        for down, across in product(*bands)
    )
    # Each tap loads and stores the sums, and may copy its pixels.
    passes = 1 + sum(target.costs.tap_pass_channels / channels for channels in layer.group)
    return cost * passes < prod(window.kernel) * (prod(layer.shape[:2]) + extra)


def _lower(taps: tuple[range, range], b: Builder, layer: Layer, x: View, y: View) -> None:
    """`layer` has no padding, and its window is these rows and columns of the filter."""
    assert layer.filter
    window, e, (images, height, width, _) = layer.window, layer.epilogue, y.shape
    in_place = has_dense_channels(y) and gemm.rows_follow(y)
    sums, start = y if in_place else b.temporary(y.shape, y.dtype), e.residual
    if start and not gemm.rows_follow(start):
        relayout(b, start, sums)
        start = sums
    copy = None if has_dense_channels(x) else product_input(b, x, height, width)
    image, row, pixel, channel = x.strides
    strides = image, window.stride[0] * row, window.stride[1] * pixel, channel
    places = list(product(*map(enumerate, taps)))
    for index, ((i, ky), (j, kx)) in enumerate(places):
        offset = i * window.dilation[0] * row + j * window.dilation[1] * pixel
        pixels = x.as_strided((images, height, width, x.shape[3]), strides, offset)
        if copy:
            relayout(b, pixels, copy)
        ending = e if index == len(places) - 1 else Epilogue()
        epilogue = ending._replace(
            bias=None if index else e.bias, residual=sums if index else start
        )
        one = layer._replace(window=Window(), epilogue=epilogue)
        gemm.add_band(b, one, copy or pixels, sums, range(1), ky * layer.filter.shape[3] + kx)
    if copy:
        b.release(copy)
    if not in_place:
        relayout(b, sums, y)
        b.release(sums)


def _tile_pixels(b: Builder, layer: Layer, x: View) -> int:
    """As many as the cache holds sums and copies of, but few enough to keep the threads busy."""
    channels = layer.shape[2] + layer.input[2] * (not has_dense_channels(x))
    pixels = 3 * b.target.caches.l2 // 2 // (channels * layer.dtype.itemsize)
    if b.most_threads > 1:
        pixels = min(pixels, x.shape[0] * prod(layer.shape[:2]) // (3 * b.most_threads))
    return max(pixels, FEWEST_TILE_PIXELS)


def _patches(b: Builder, layer: Layer, x: View, y: View) -> list[Patch]:
    pixels, (_, stride, dilation, padding, *_), patches = (
        _tile_pixels(b, layer, x),
        layer.window,
        [],
    )
    for down, across in product(*_bands(layer)):
        window = Window((len(down.taps), len(across.taps)), stride, dilation)
        source, target, residual = x, y, layer.epilogue.residual
        for axis, (outputs, taps) in enumerate((down, across)):
            first = outputs.start * stride[axis] + taps.start * dilation[axis] - padding[axis]
            length = window.span(axis, len(outputs)) + window.reach(axis) - 1
            source = source.sliced(axis + 1, first, first + length)
            target = target.sliced(axis + 1, outputs.start, outputs.stop)
            residual = residual and residual.sliced(axis + 1, outputs.start, outputs.stop)
        height, width = len(down.outputs), len(across.outputs)
        part = layer._replace(
            algorithm=ALGORITHM._replace(lower=partial(_lower, (down.taps, across.taps))),
            input=(source.shape[1], source.shape[2], layer.input[2]),
            shape=(height, width, layer.shape[2]),
            window=window,
            epilogue=layer.epilogue._replace(residual=residual),
        )
        columns = even(width, pixels)
        rows = ceil_div(height, ceil_div(height, pixels // columns))
        patches.append(Patch([part], (rows, columns, layer.shape[2]), source, target))
    return patches


# It shares the packing of the product, and takes any layout.
ALGORITHM = gemm.PLANES._replace(name="dilated", patches=_patches)
