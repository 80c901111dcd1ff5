"""A strided float convolution in groups that reads its image in place, and pads only the border.

Each input meets so few weights that a padded copy of the whole image would take a tenth of the time.
"""

from ...core.arrays import FLOAT32
from ...core.builder import Builder
from ...core.target import Target
from ...core.views import View, ceil_div
from ..filters import Weights
from ..layers import Layer, has_dense_channels
from .gemm import IMPLICIT_GEMM, PIXELS
from .padding import padded_input

WIDEST_GROUP = 32  # outputs
SHORTEST_SIDE = 20  # pixels of the interior


def _applies(_: Target, w: Weights) -> bool:
    narrow = w.groups > 1 and len(w.values) // w.groups <= WIDEST_GROUP
    # A border of several columns would be a product of a few pixels for each row.
    thin = w.window.kernel[1] <= 3 and w.window.dilation[1] == 1 and max(w.window.padding) == 1
    return narrow and thin and min(w.window.stride) > 1 and not w.quants


def _interior(layer: Layer, axis: int) -> range:
    """The outputs whose windows hold no padding."""
    window = layer.window
    before, step = window.padding[axis], window.stride[axis]
    return range(
        ceil_div(before, step), (before + layer.input[axis] - window.reach(axis)) // step + 1
    )


def _takes_over(b: Builder, layer: Layer, x: View, y: View) -> bool:
    plain = layer.algorithm is PIXELS and not layer.skips_padding
    if not (plain and layer.weights and layer.weights.dtype == FLOAT32):
        return False
    if not (has_dense_channels(x) and has_dense_channels(y)):
        return False
    window, rows, columns = layer.window, len(_interior(layer, 0)), len(_interior(layer, 1))
    height, width = window.padded(*layer.input[:2])
    # No part of the border is thicker than its padding and one window.
    thickness = max(window.padding) + max(window.reach(0), window.reach(1))
    copied = x.shape[0] * thickness * max(height, width) * layer.input[2] * x.dtype.itemsize
    aliased = x.strides[2] % b.target.costs.aliasing_stride == 0
    return min(rows, columns) >= SHORTEST_SIDE and copied <= b.target.caches.l2 and not aliased


def _add_part(b: Builder, layer: Layer, x: View, y: View, sides: tuple[range, range]) -> None:
    """These rows and columns of the output."""
    window, residual, pads = layer.window, layer.epilogue.residual, []
    for axis, side in enumerate(sides):
        start, stop, before, after = window.reads(axis, layer.input[axis], side.start, side.stop)
        pads.append((before, after))
        x, y = x.sliced(axis + 1, start, stop), y.sliced(axis + 1, side.start, side.stop)
        residual = residual and residual.sliced(axis + 1, side.start, side.stop)
    (top, bottom), (left, right) = pads
    part = layer._replace(
        input=(x.shape[1], x.shape[2], x.shape[3]),
        shape=(y.shape[1], y.shape[2], y.shape[3]),
        window=window._replace(padding=(top, left, bottom, right)),
        epilogue=layer.epilogue._replace(residual=residual),
    )
    if not any(part.window.padding):
        PIXELS.lower(b, part, x, y)
        return
    part, copy = padded_input(b, part, x)
    PIXELS.lower(b, part, copy, y)
    b.release(copy)


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    rows, columns = _interior(layer, 0), _interior(layer, 1)
    height, width, _ = layer.shape
    for sides in (
        (range(rows.start), range(width)),
        (rows, columns),
        (rows, range(columns.start)),
        (rows, range(columns.stop, width)),
        (range(rows.stop, height), range(width)),
    ):
        if all(sides):
            _add_part(b, layer, x, y, sides)


ALGORITHM = PIXELS._replace(name="bordered", lower=_lower, copy_input=None)
BORDERED = IMPLICIT_GEMM._replace(algorithm=ALGORITHM, applies=_applies, takes_over=_takes_over)
