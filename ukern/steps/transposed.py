"""Plans a transposed convolution: each phase is a plain one, which writes its share of the pixels."""

from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from ..core.builder import Builder
from ..core.target import Target
from ..core.views import DType, View, ceil_div
from .chains import chain
from .convolutions import convolution
from .convolutions.transposed import first_taps
from .filters import Filter
from .layers import Algorithm, Image, Layer, has_dense_channels
from .relayout import relayout, staged
from .window import Window


class Span(NamedTuple):
    """A phase along one axis."""

    output: int  # the first
    outputs: int
    start: int  # the input pixels under its windows, of which some may lie outside
    stop: int


def _span(window: Window, phase: Filter, tap: int, axis: int, outputs: int) -> Span:
    stride = window.stride[axis]
    # Input pixel `-ahead` meets this tap at the first output.
    ahead, output = divmod(tap * window.dilation[axis] - window.padding[axis], stride)
    count = ceil_div(outputs - output, stride)
    return Span(output, count, 1 - ahead - phase.window.reach(axis), count - ahead)


def _add_phase(b: Builder, layer: Layer, f: Filter, window: Window, x: View, y: View) -> None:
    """With the activation and the table that were fused into the layer."""
    _, height, width, channels = x.shape
    e = layer.epilogue
    plain = convolution(b, f, window, (height, width, channels), y.dtype, e.activation, layer.label)
    chain(b, [plain._replace(epilogue=plain.epilogue._replace(table=e.table))], x, y)


def _add_bias(b: Builder, layer: Layer, f: Filter, x: View, y: View) -> None:
    """Fills `y` with what the layer makes of zeros."""
    zero = b.constant(np.full(x.shape[3], f.quants.input.zero_point if f.quants else 0, x.dtype))
    zeros = zero.broadcast((1, f.window.reach(0), f.window.reach(1), x.shape[3]))
    pixel = b.temporary((1, 1, 1, y.shape[3]), y.dtype)
    _add_phase(b, layer, f, f.window, zeros, pixel)
    relayout(b, pixel.broadcast(y.shape), y)
    b.release(pixel)


def _lower(window: Window, b: Builder, layer: Layer, source: View, y: View) -> None:
    assert layer.filter
    x = source if has_dense_channels(source) else staged(b, source)
    (images, height, width, _), (image, row, pixel, channel) = x.shape, y.strides
    strides = image, row * window.stride[0], pixel * window.stride[1], channel
    phases, reached = [], 0
    for f, taps in zip(layer.filter.phases, first_taps(window), strict=True):
        rows, columns = (_span(window, f, taps[a], a, layer.shape[a]) for a in (0, 1))
        top, bottom = max(rows.start, 0), min(rows.stop, height)
        left, right = max(columns.start, 0), min(columns.stop, width)
        if min(rows.outputs, columns.outputs, bottom - top, right - left) < 1:
            continue
        padding = top - rows.start, left - columns.start, rows.stop - bottom, columns.stop - right
        shape = images, rows.outputs, columns.outputs, y.shape[3]
        share = y.as_strided(shape, strides, rows.output * row + columns.output * pixel)
        under = x.sliced(1, top, bottom).sliced(2, left, right)
        phases.append((f, f.window._replace(padding=padding), under, share))
        reached += rows.outputs * columns.outputs
    if reached < prod(layer.shape[:2]):
        _add_bias(b, layer, layer.filter.phases[-1], x, y)
    for phase in phases:
        _add_phase(b, layer, *phase)
    if x is not source:
        b.release(x)


def _cycles(target: Target, layer: Layer) -> float:
    assert layer.filter
    products = prod(layer.filter.shape) * prod(layer.input[:2]) / prod(layer.shape[:2])
    return products / max(1, target.vector_bytes // 4)


def transposed_output(window: Window, axis: int, size: int) -> int:
    """The padding is cut off the output, and where it is negative, adds to it."""
    cut = window.padding[axis] + window.padding[axis + 2]
    return window.span(axis, size) + window.reach(axis) - 1 - cut


def transposed_convolution(
    f: Filter, window: Window, input: Image, dtype: DType, label: str = ""
) -> Layer:
    algorithm = Algorithm(
        "transposed", _cycles, partial(_lower, window), writes_in_place=has_dense_channels,
        tiles=False,
    )  # fmt: skip
    height, width = (transposed_output(window, axis, input[axis]) for axis in (0, 1))
    return Layer(algorithm, input, (height, width, f.shape[0]), dtype, label=label, filter=f)
