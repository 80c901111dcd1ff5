"""A dense or grouped convolution as a product whose rows are the pixels' windows, read in place."""

from itertools import groupby

from ...core.program import Builder
from ...core.views import View
from ..layers import Conv
from ..products import multiply
from ..products.factors import Epilogue, Factor, Image, padded_depth
from .links import Link

INPUT, KERNEL, MULTIPLICATION, OUTPUT = PHASES = (
    "input transform", "kernel transform", "multiplication", "output transform",
)  # fmt: skip


def _rows_follow(view: View) -> bool:
    return 1 in view.shape[1:3] or view.strides[1] == view.shape[2] * view.strides[2]


def add_dense(b: Builder, link: Link, x: View, y: View) -> None:
    """`x` holds the link's padding."""
    if not link.skips_padding:
        _add_band(b, link, x, y, range(link.window.kernel[0]))
        return
    first = 0
    for taps, rows in groupby(map(link.taps_inside, range(link.shape[0]))):
        last, other = first + len(list(rows)), link.operands.other
        band = link._replace(
            operands=link.operands._replace(other=other and other.sliced(1, first, last))
        )
        below = x.sliced(1, first * link.window.stride[0], x.shape[1])
        _add_band(b, band, below, y.sliced(1, first, last), taps or range(1))
        first = last


def _add_band(b: Builder, link: Link, x: View, y: View, taps: range) -> None:
    """Rows of the output that all take these rows of the filter."""
    conv, window, operands = link.stage, link.window, link.operands
    assert isinstance(conv, Conv) and operands.weights
    f, (images, height, width, outputs) = conv.filter, y.shape
    groups, channels = x.shape[3] // f.shape[1], f.shape[1]
    image, row, pixel, channel = x.strides
    channel = channel if x.shape[3] > 1 else x.dtype.itemsize  # a run of taps goes by this stride
    columns, (down, across) = window.kernel[1], window.dilation
    depth = padded_depth(channels, x.dtype)
    adjoin = groups == across == 1 and pixel == channels * x.dtype.itemsize and depth == channels
    if f.whole_rows or adjoin:  # a row of taps is one run
        depth, columns = padded_depth(channels * columns, x.dtype), 1
    offsets = tuple(ky * down * row + kx * across * pixel for ky in taps for kx in range(columns))
    offsets *= f.parts

    # The image's rows make one matrix if the output allows, or else each is a matrix of its own.
    steps = (image, window.stride[0] * row, window.stride[1] * pixel, channel)
    corners = x.laid((images, height, width, groups * channels), steps)
    joined = all(
        map(_rows_follow, filter(None, (y, operands.other, None if link.panels else corners)))
    )

    def matrices(view: View, count: int) -> View:
        image, row, pixel, channel = view.strides
        if joined:
            sides, strides = (1, groups, height * width), (0, pixel if width > 1 else row)
        else:
            sides, strides = (height, groups, width), (row, pixel)
        each = view.shape[3] // groups * channel
        return view.laid((images, *sides, count), (image, strides[0], each, strides[1], channel))

    def by_group(view: View | None) -> View | None:
        each = outputs // groups
        return view and view.laid((groups, 1, each), (4 * each, 0, 4))

    jump = steps[1] - width * steps[2] if joined and not _rows_follow(corners) else 0
    gather = (
        Image(offsets, width, jump, taps.start * columns)
        if jump or offsets != (0,) or taps.start
        else None
    )
    left = Factor(matrices(corners, depth), image=gather, padded=True)
    weights = operands.weights.mT
    right = Factor(
        weights.laid((*weights.shape[:2], depth), weights.strides), link.panels, padded=True
    )
    residual = operands.other and matrices(operands.other, outputs // groups)
    epilogue = Epilogue(by_group(operands.bias), residual, conv.clamp, conv.hard_swish)
    if f.quants:
        narrow, start = f.requantising.narrow, by_group(operands.start)
        epilogue = Epilogue(
            start if narrow else epilogue.bias, None if narrow else start, conv.clamp,
            out_quant=f.quants.out, raw=True, ratios=by_group(operands.ratios), inline=narrow,
            table=link.table,
        )  # fmt: skip
    multiply(b, left, right, matrices(y, outputs // groups), epilogue, PHASES)
