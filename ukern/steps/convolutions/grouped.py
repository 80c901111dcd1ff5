"""A float convolution in groups so narrow that a product would leave most of each tile empty."""

from functools import lru_cache
from math import lcm, prod

from ...core.arrays import FLOAT32, Allocate, Array
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.kernels import Kernel
from ...core.target import Target
from ...core.views import View, ceil_div, even
from ..filters import Filter, Packing, Weights
from ..layers import Algorithm, Convolution, Layer, buffer_for, has_dense_channels
from ..products.staging import line_stride
from ..relayout import relayout
from ..sliding import Tasks, add_step
from ..window import Window

# Outputs of a group, past which a product is faster. Only a filter three wide reuses its loads.
WIDEST_GROUP, WIDEST_GROUP_OF_ANY_FILTER = 15, 7
VECTOR_BYTES = 64  # the most that a kernel reads past a row of the weights


def _filter_strategy(window: Window) -> str:
    plain = window.kernel[1] == 3 and window.dilation[1] == 1 and max(window.padding[1::2]) <= 1
    return f"3s{window.stride[1]}" if plain and window.stride[1] <= 2 else "any"


def fills_half(target: Target, depth: int, each: int) -> bool:
    """Whether a shuffle takes two such groups in the time that a product takes one."""
    return depth == each and target.idles_half(4 * each)


def _applies(target: Target, w: Weights) -> bool:
    depth, each = w.values.shape[1], len(w.values) // w.groups
    widest = WIDEST_GROUP_OF_ANY_FILTER if _filter_strategy(w.window) == "any" else WIDEST_GROUP
    narrow = w.groups > 1 < depth and (each <= widest or fills_half(target, depth, each))
    return narrow and not w.quants and not (w.planar and w.values.shape[2:] == (1, 1))


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    """As templates/grouped.c.j2 lays the taps out."""
    outputs = len(w.values)
    taps = allocate((w.values[0].size, line_stride(4 * outputs + VECTOR_BYTES) // 4), FLOAT32)
    taps[:, :outputs] = w.values.transpose(2, 1, 3, 0).reshape(-1, outputs)
    taps[:, outputs:] = 0
    return Packing(taps)


def _unpack(f: Filter) -> Array:
    outputs, depth, height, width = f.shape
    return f.packing.data[:, :outputs].reshape(height, depth, width, outputs).transpose(3, 1, 0, 2)


def shuffled_lanes(k: Kernel) -> int:
    """How far its shuffle reaches, which a group must divide."""
    return k.columns if "permute" in k.capabilities else 4


@lru_cache(maxsize=256)
def _kernels(
    target: Target, strategy: str, group: tuple[int, int], width: int, channels: int
) -> dict[Kernel, float]:
    """Those that can serve, best first, with their cycles for one tap and input of one pixel."""
    (depth, each), cycles = group, {}
    for form, filter in [(f, s) for f in ("shuffle", "splat") for s in (strategy, "any")]:
        for k in target.usable("grouped", "f32", form + filter):
            if filter != "any" and k.rows > width:
                continue
            if form == "splat":
                vectors: float = channels // each * ceil_div(each, k.columns)
            elif depth == each and shuffled_lanes(k) % each == 0 and k.columns <= channels:
                vectors = 1.2 * ceil_div(channels, k.columns)
            else:
                continue
            # Fewer than eight sums wait for each other, and a tile's ends cost as half a pixel does.
            pixels = ceil_div(width, k.rows) * (max(k.rows, 8) + 0.5) / width
            slow = (1.5 if filter == "any" else 1) * (1 + k.vector_bytes / 256)
            cycles[k] = vectors * pixels * slow * (1 if "fma" in k.capabilities else 2)
    return dict(sorted(cycles.items(), key=lambda item: (not item[0].default, item[1])))


def _serving(target: Target, layer: Layer) -> dict[Kernel, float]:
    return _kernels(target, _filter_strategy(layer.window), layer.group, *layer.shape[1:])


def _cycles(target: Target, layer: Layer) -> float:
    return next(iter(_serving(target, layer).values())) * prod(layer.window.kernel) * layer.group[0]


def _dense_input(b: Builder, layer: Layer, x: View) -> tuple[Layer, View]:
    copy = buffer_for(b, x.shape, FLOAT32, layer)
    relayout(b, x, copy)
    return layer, copy


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    (images, height, width, channels), (depth, each) = y.shape, layer.group
    options = b.choose.for_tiles(list(_serving(b.target, layer)))
    shape = f"{'sevens' if width % 7 == 0 else 'width'}_{size_class(width)}"
    key = f"grouped/{options[0].strategy}/{shape}/{depth}to{each}"
    kernel = b.choose.kernel(key, options[0], options)
    cycles = images * height * width * _cycles(b.target, layer)
    threads = b.threads_for("grouped", cycles / b.target.costs.cycles_per_ns)
    # The kernel passes over a strip once for each block of channels, so the strip stays in L2.
    row = abs(x.strides[1]) * layer.window.stride[0] + abs(y.strides[1])
    strip, block = even(height, max(b.target.caches.l2 // 2 // max(row, 1), 4)), channels
    if threads > 1:
        wanted = ceil_div(4 * threads, images)
        strip = even(height, min(strip, max(ceil_div(height, wanted), 4)))
        unit = lcm(16, each)  # threads share no line of the output
        block = min(channels, max(1, channels * ceil_div(height, strip) // wanted // unit) * unit)
    tasks = Tasks(threads, strip, ceil_div(height, strip), block, (1, 1))
    add_step(b, layer, kernel, {"depth": depth, "multiplier": each}, tasks, x, y)


ALGORITHM = Algorithm(
    "grouped", _cycles, _lower, lambda _, __, x: has_dense_channels(x), _dense_input, has_dense_channels
)  # fmt: skip
GROUPED = Convolution(ALGORITHM, _applies, _pack, _unpack)
