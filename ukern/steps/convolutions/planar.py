"""A float depthwise convolution whose images both lie in planes, so that neither is transposed."""

from functools import lru_cache
from math import inf, prod

from ...core.arrays import FLOAT32
from ...core.builder import Builder
from ...core.choices import size_class
from ...core.kernels import Kernel
from ...core.program import Fields
from ...core.target import Target
from ...core.views import View, ceil_div, round_up
from ..filters import Weights
from ..layers import Algorithm, Convolution, Layer
from ..sliding import Tasks, add_step, threads_for
from ..window import Window
from . import depthwise

CHOICES = ("planes", "transposed")
WIDEST_SPAN = 63  # input pixels under one row of a tile


def lanes(k: Kernel) -> int:
    """Of the vector, which a tile may not quite fill."""
    return round_up(k.columns, 8)


def _plane_cycles(target: Target, k: Kernel, window: Window, height: int, width: int) -> float:
    """Roughly, for one plane of the output, where a cycle does 16 multiply-adds."""
    size, step, share = window.kernel[0], window.stride[0], lanes(k) / 16
    rows = (k.rows - 1) * step + size
    loads = rows * (round_up(size, step) if k.columns == lanes(k) else step)
    products, loading = k.rows * size**2 * share, loads * 2 * share  # few loads are aligned
    tile = 6 + size**2 / 2 + rows / 2 + max(products, loading) + 0.15 * min(products, loading)
    slow = 1 if k.isa == target.best("planar", "f32")[0].isa else 1.2
    return slow * tile * ceil_div(height, k.rows) * ceil_div(width, k.columns)


def _serves(k: Kernel, window: Window, height: int) -> bool:
    plain = window.dilation[1] == 1 or k.columns == lanes(k)
    return plain and k.rows <= height and lanes(k) + window.reach(1) <= WIDEST_SPAN


@lru_cache(maxsize=64)
def _kernels(target: Target, window: Window, height: int, width: int) -> dict[Kernel, float]:
    """Those that can serve, with a default's cycles for a plane. Dilated rows make several images."""
    spacing, strategy = window.dilation[0], depthwise.filter_strategy(window)
    rows = ceil_div(height, spacing)
    return {
        k: spacing * _plane_cycles(target, k, window, rows, width) if k.default else inf
        for k in target.usable("planar", "f32", strategy)
        if _serves(k, window, height // spacing)
    }


def _cycles(target: Target, layer: Layer) -> float:
    height, width, channels = layer.shape
    least = min(_kernels(target, layer.window, height, width).values(), default=inf)
    return least * channels / (height * width)


def _transposed_cycles(target: Target, layer: Layer) -> float:
    """In the same units, for the other way: two transposes around a kernel along the channels."""
    each = 1.3 * prod(layer.window.kernel) + 7 * prod(layer.window.stride) + 6
    return each / 16 * round_up(layer.shape[2], target.vector_bytes // 4)


def _key(layer: Layer) -> str:
    rows = ceil_div(layer.shape[0], layer.window.dilation[0])
    kind = "sevens" if rows % 7 == 0 else "rows"
    strategy = depthwise.filter_strategy(layer.window)
    return f"planar/{strategy}/{kind}_{size_class(rows)}x{size_class(2 * layer.shape[1])}"


def _applies(target: Target, w: Weights) -> bool:
    down, across = w.window.stride
    plain = down == across and (down == 1 or w.window.dilation == (1, 1))
    return depthwise.applies(target, w) and not w.quants and plain


def _takes_over(b: Builder, layer: Layer, x: View, y: View) -> bool:
    window, spacing = layer.window, layer.window.dilation[0]
    if not all(v.dtype == FLOAT32 and v.strides[2] == 4 for v in (x, y)) or x.shape[1] < spacing:
        return False
    if not all(side % spacing == 0 and side < window.reach(0) for side in window.padding[::2]):
        return False
    if b.choose.forced:
        return b.choose.forced in _kernels(b.target, window, *layer.shape[:2])
    if (cycles := _cycles(b.target, layer)) == inf:
        return False
    default = CHOICES[cycles > _transposed_cycles(b.target, layer)]
    return b.choose.pick(_key(layer), "flow", default, CHOICES) == "planes"


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    (images, height, width, channels), window = y.shape, layer.window
    cycles = _kernels(b.target, window, height, width)
    kernel = b.choose.kernel(_key(layer), min(cycles, key=cycles.__getitem__), list(cycles))
    spacing, multiplier, args = window.dilation[0], layer.group[1], Fields()
    threads, strip, block = threads_for(b, kernel, layer, y), height, channels
    if threads > 1:
        wanted = ceil_div(8 * threads, images)
        block = max(1, x.shape[3] // wanted) * multiplier
        unit = kernel.rows * spacing
        strip = max(1, height // unit // ceil_div(wanted, channels // block)) * unit
        strip = strip if channels // block < wanted else height
    dense = all(v.strides[1] == 4 * v.shape[2] > 0 for v in (x, y))
    if dense and spacing == 1 and x.nbytes + y.nbytes > 4 * b.target.caches.l2:
        row = x.strides[1] * window.stride[0]
        rows = max(kernel.rows, ceil_div(b.target.costs.plane_prefetch_bytes, row))
        args = {"input_ahead": rows * row, "output_ahead": rows * y.strides[1]}
    tasks = Tasks(threads, strip, height // strip, block, (spacing, 1))
    add_step(b, layer, kernel, args, tasks, x, y)


ALGORITHM = Algorithm("planar", _cycles, _lower)
PLANAR = Convolution(ALGORITHM, _applies, depthwise.pack, depthwise.unpack, _takes_over)
