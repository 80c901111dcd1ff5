"""A depthwise convolution with its channels last, so that a vector runs along them."""

from functools import cache

import numpy as np

from ...core.arrays import INT8, INT32, Allocate, Array, native
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.kernels import Kernel
from ...core.sizes import is_free, typical
from ...core.target import Target
from ...core.views import View, ceil_div
from ...quant import Quant
from ..filters import Filter, Packing, Weights
from ..layers import Convolution, Layer
from ..products.staging import line_stride
from ..sliding import SLIDING, WIDEST_TILE, add_strips, spacing_of
from ..window import Window


def applies(_: Target, w: Weights) -> bool:
    """The kernels make only floats and bytes."""
    return w.values.shape[1] == 1 < w.groups and (not w.quants or isinstance(w.quants.out, Quant))


def pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    """As templates/depthwise_any.c.j2 lays the taps out."""
    outputs, _, height, width = w.values.shape
    values = w.values[:, 0]
    if w.quants:
        padded = np.zeros((outputs, width, w.format.padded(height)), INT8)
        padded[..., :height] = w.signed()[0][:, 0].mT
        values = padded.view(INT32).mT
    taps = allocate((values[0].size, line_stride(4 * outputs) // 4), native(values.dtype))
    taps[:, :outputs] = values.reshape(outputs, -1).T
    return Packing(taps[:, :outputs])


def unpack(f: Filter) -> Array:
    (outputs, _, height, width), taps = f.shape, f.packing.data.T
    if not f.quants:
        return taps
    grouped = np.ascontiguousarray(taps.reshape(outputs, -1, width).mT)
    return grouped.view(INT8)[..., :height].mT.astype(INT32)


def filter_strategy(window: Window) -> str:
    """That of the kernels which are unrolled for this window."""
    return f"{window.kernel[0]}x{window.kernel[1]}s{window.stride[1]}"


@cache
def _kernels(
    target: Target, type: str, strategy: str, width: int, channels: int, crowded: bool
) -> list[Kernel]:
    """Those that can serve, best first. `crowded` pixels do not stay in L1 from tile to tile."""
    unrolled = target.usable("depthwise", type, strategy) if strategy else ()
    fitting = [k for k in unrolled if k.rows <= width and k.columns <= channels]
    order, has_dot = [isa.name for isa in target.isas], target.best("gemm", "u8s8")[0].isa

    def cost(k: Kernel) -> tuple[bool, float, int]:
        vectors = k.columns * 4 / k.vector_bytes  # of sums, in one pixel
        each = (3 if k.strategy == "any" else 1) * max(1, vectors * 0.6)
        slow = type == "u8" and not (k.isa == has_dot or k.strategy == "any")
        # A tile costs about one pixel more than it holds, at its ends.
        pixels = ceil_div(width, k.rows) * (max(k.rows, 4) + 1)
        cycles = ceil_div(channels, k.columns) * pixels * each * (1 + slow)
        if type == "f32" and vectors > 1 and not crowded:  # then long tiles beat wide ones
            cycles *= {32: 2, 64: 1.6}.get(k.vector_bytes, 1)
        return not k.default, cycles, -order.index(k.isa)

    return sorted([*fitting, *target.usable("depthwise", type, "any")], key=cost)


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    f, window, spacing, args = layer.filter, layer.window, spacing_of(layer), {}
    assert f
    unrolled = window.kernel[0] == window.kernel[1] > max(window.padding) // spacing
    unrolled = unrolled and window.dilation == (spacing, spacing) and all(layer.input[:2])
    if f.quants and f.totals:
        unrolled = unrolled and layer.epilogue.requantisation.inline and not f.totals.zeros.any()
        args = {"input_zero": f.quants.input.zero_point}
    type, strategy = "u8" if f.quants else "f32", filter_strategy(window) if unrolled else ""
    width, channels = typical(layer.shape[1] // spacing), layer.shape[2]
    crowded = x.strides[2] * spacing % b.target.costs.crowded_pixel_stride == 0
    sizes = min(width, 256), min(channels, 4 * WIDEST_TILE)
    fitting = _kernels(b.target, type, strategy, *sizes, crowded)
    if is_free(free := layer.shape[1] // spacing):  # it may be under its typical value
        rows = next(k.rows for k in fitting if k.strategy == "any" or k.rows <= free)
        fitting = [k for k in fitting if k.strategy == "any" or k.rows <= rows <= free]
    options = b.choose.for_tiles(fitting)
    shape = f"{'sevens' if width % 7 == 0 else 'width'}_{size_class(width)}"
    depth = size_class(min(channels + 1, 4 * WIDEST_TILE))
    key = f"depthwise/{type}/{options[0].strategy}/{shape}/{depth}"
    add_strips(b, layer, b.choose.kernel(key, options[0], options), args, spacing, x, y)


DEPTHWISE = Convolution(SLIDING._replace(name="depthwise", lower=_lower), applies, pack, unpack)
