"""Turns links into steps, with the copies that their layouts call for. It serves tiles and whole images."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from ...core.arrays import UINT8
from ...core.program import Builder
from ...core.views import DType, View
from ..elementwise import elementwise
from ..layers import Apply, Conv, Pool, Window
from ..products.factors import padded_depth
from ..products.staging import line_stride
from ..relayout import relayout, staged
from .dense import INPUT, MULTIPLICATION, OUTPUT, add_dense
from .links import Link
from .windows import add_window, crowds_cache

ZERO_RUN = 4096  # bytes of padding that one move writes


@contextmanager
def labelled(b: Builder, label: str) -> Iterator[None]:
    before, b.label = b.label, label
    yield
    b.label = before


def has_dense_channels(view: View) -> bool:
    return view.dtype.isnative and (view.shape[3] == 1 or view.strides[3] == view.dtype.itemsize)


def _buffer(b: Builder, shape: tuple[int, ...], dtype: DType, pixel: int, slack: int = 0) -> View:
    images, height, width, _ = shape
    memory = b.temporary((images * height * width * pixel + slack,), UINT8)
    strides = (height * width * pixel, width * pixel, pixel, dtype.itemsize)
    return View(memory.slot, memory.offset, shape, strides, dtype)


def _pixel_bytes(channels: int, dtype: DType, reader: Link | None) -> int:
    """Window kernels walk along a row a vector at a time, so their pixels spread over the cache."""
    size = channels * dtype.itemsize
    walks = reader and not reader.is_product and not isinstance(reader.stage, Apply)
    return line_stride(size) if walks and size > 128 // 4 * dtype.itemsize else size


def reads_in_place(link: Link, x: View) -> bool:
    """Whether a link's kernels can take its input as it lies."""
    if not link.is_product:
        return has_dense_channels(x) and link.keeps_channels and not crowds_cache(link, x)
    assert isinstance(link.stage, Conv)
    if not link.panels:
        return True
    whole_groups = padded_depth(link.stage.filter.shape[1], x.dtype) == link.stage.filter.shape[1]
    return has_dense_channels(x) and not any(link.window.padding) and whole_groups


def writes_in_place(link: Link, y: View) -> bool:
    return has_dense_channels(y) or (link.is_product and not link.panels)


def _product_input(b: Builder, x: View, rows: int, columns: int) -> View:
    pixel = x.shape[3] * x.dtype.itemsize
    if pixel % 1024 == 0:  # a tile's pixels would crowd a few of the cache's sets
        pixel = line_stride(pixel)
    shape = x.shape[0], rows, columns, x.shape[3]
    return _buffer(b, shape, x.dtype.newbyteorder("="), pixel, slack=4)


def _fill(b: Builder, link: Link, copy: View, runs: Iterable[tuple[int, int, int]]) -> None:
    """Writes padding into each image. A run is its first byte, its count of rows and its bytes."""
    assert isinstance(link.stage, Conv)
    quants, (image, row, *_) = link.stage.filter.quants, copy.strides
    zeros = b.constant(np.full(ZERO_RUN, quants.input.zero_point if quants else 0, UINT8))
    for start, count, size in runs:
        for skip, pieces, piece in (
            (0, size // ZERO_RUN, ZERO_RUN),
            (size - size % ZERO_RUN, 1, size % ZERO_RUN),
        ):
            shape = copy.shape[0], count, pieces, piece
            edge = View(
                copy.slot, copy.offset + start + skip, shape, (image, row, ZERO_RUN, 1), UINT8
            )
            relayout(b, zeros.laid(shape, (0, 0, 0, 1)), edge)


def _padded(b: Builder, link: Link, x: View) -> View:
    """A copy of a product's input with its padding spelled out."""
    _, height, width, _ = x.shape
    top, left, bottom, right = link.window.padding
    copy = _product_input(b, x, top + height + bottom, left + width + right)
    image, row, pixel, _ = copy.strides
    # A row's right edge and the next one's left edge are one run of bytes.
    runs = (
        (0, 1, top * row + left * pixel),
        (top * row + (left + width) * pixel, max(height - 1, 0), (right + left) * pixel),
        ((top + height - 1) * row + (left + width) * pixel, 1, right * pixel + bottom * row),
    )
    if any(link.window.padding):
        _fill(b, link, copy, runs if height else [(0, 1, image)])
    relayout(b, x, copy.sliced(1, top, top + height).sliced(2, left, left + width))
    return copy


def _has_gaps(link: Link) -> bool:
    """Whether the taps are so far apart that no window reads the pixels between them."""
    w = link.window
    return any(w.kernel[a] > 1 and w.dilation[a] > w.span(a, link.shape[a]) for a in (0, 1))


def _gathered(b: Builder, link: Link, x: View) -> tuple[Link, View]:
    """Like `_padded`, but without those gaps; and the link whose taps lie that much closer."""
    w, bands, dilation = link.window, [], []
    sides = [w.gathered(axis, link.shape[axis]) for axis in (0, 1)]
    copy = _product_input(b, x, *sides)
    if any(w.padding):
        _fill(b, link, copy, [(0, 1, copy.strides[0])])
    for axis, side in enumerate(sides):
        span, apart = w.span(axis, link.shape[axis]), w.dilation[axis]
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
    return link._replace(window=closer, skips_padding=False), copy


def _repeated(b: Builder, link: Link, x: View) -> View:
    """A copy of a window's input with dense channels, one for each of the output's."""
    dtype, channels = x.dtype.newbyteorder("="), link.shape[2]
    if channels > x.shape[3] and not has_dense_channels(x):  # no kernel both transposes and repeats
        dense = staged(b, x)
        copy = _repeated(b, link, dense)
        b.release(dense)
        return copy
    pixel = _pixel_bytes(channels, dtype, link if channels == x.shape[3] else None)
    copy = _buffer(b, (*x.shape[:3], channels), dtype, pixel)
    shape, size = (*x.shape, channels // x.shape[3]), dtype.itemsize
    relayout(
        b,
        x.laid(shape, (*x.strides, 0)),
        copy.laid(shape, (*copy.strides[:3], shape[4] * size, size)),
    )
    return copy


def _skipping_rows(link: Link, x: View) -> tuple[Link, View]:
    """Leaves out the rows that a filter one pixel high strides over, so that they are not copied."""
    window = link.window
    if window.kernel[0] > 1 or window.padding[0] or window.padding[2]:
        return link, x
    strides = (x.strides[0], x.strides[1] * window.stride[0], *x.strides[2:])
    x = x.laid((x.shape[0], link.shape[0], *x.shape[2:]), strides)
    return link._replace(window=window._replace(stride=(1, window.stride[1]))), x


def lower(b: Builder, links: Sequence[Link], source: View, target: View) -> None:
    layers = [i for i, link in enumerate(links) if not isinstance(link.stage, Apply)]
    x, own = source, False

    def replace(new: View, owned: bool = True) -> None:
        nonlocal x, own
        if own:
            b.release(x)
        x, own = new, owned

    for i, link in enumerate(links):
        stage, shape = link.stage, (source.shape[0], *link.shape)
        reader = next((links[j] for j in layers if j > i), None)
        if not isinstance(stage, Apply) and not reads_in_place(link, x):
            with labelled(b, stage.label or INPUT):
                if link.is_product:
                    link, view = _skipping_rows(link, x)
                    if _has_gaps(link):
                        link, view = _gathered(b, link, view)
                    else:
                        view = _padded(b, link, view)
                    replace(view)
                else:
                    replace(_repeated(b, link, x))
        if isinstance(stage, Apply) and (own or x is target):
            y = x
        elif not reader and (isinstance(stage, Apply) or writes_in_place(link, target)):
            y = target
        else:
            y = _buffer(b, shape, link.dtype, _pixel_bytes(shape[3], link.dtype, reader))
        with labelled(b, stage.label or MULTIPLICATION):
            if isinstance(stage, Apply):
                inputs = filter(None, (x, link.operands.other)[:: -1 if stage.first else 1])
                elementwise(b, stage.map, y, *inputs)
            elif isinstance(stage, Pool) or stage.filter.depthwise:
                add_window(b, link, x, y)
            else:
                add_dense(b, link, x, y)
        if y is not x:
            replace(y, y is not target)
    if x is not target:
        with labelled(b, links[-1].stage.label or OUTPUT):
            relayout(b, x, target)
        replace(target, False)
