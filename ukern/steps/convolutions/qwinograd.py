"""8-bit 3×3 layers at stride 1 by Winograd's algorithm in integers, through templates/qwinograd.c.j2.

Its results are those of the direct way, which small images and unusual quants still take. It pays where
the CPU has no 8-bit dot product, since the direct way then multiplies int16 too, and on some that have one.
"""

from functools import partial
from math import prod

import numpy as np

from ...core.arrays import UINT8, Allocate, Array, aligned_empty
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.kernels import Kernel
from ...core.sizes import typical
from ...core.target import Target
from ...core.views import View, ceil_div, round_up
from ...quant import Quant
from ..filters import IntegerPoints, Packing, Weights
from ..layers import Algorithm, Convolution, Layer, has_dense_channels
from ..products.staging import line_stride
from ..relayout import staged
from ..sliding import WIDEST_TILE, Tasks, add_step, spacing_of
from .gemm import IMPLICIT_GEMM
from .winograd_job import tiles_along

INT16 = np.dtype(np.int16)
# By a tile's side: the factors of three taps in each point, and the bits that then hold a result.
FILTERS = {
    4: (((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 6)), 26),
    2: (((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2)), 30),
}
FEWEST_CHANNELS = 12  # of the output; below that, most of a panel is empty
BLOCK_GROUPS = (1, 2, 4, 8)  # of the kernel's tiles, in a block: what the tuner tries
STRIP_TILES = 96


def side_of(kernel: Kernel) -> int:
    return int(kernel.strategy.removeprefix("side"))


def sides_on(target: Target) -> tuple[int, ...]:
    """The tiles that can pay. Beside a dot product, the smaller would save no multiplications."""
    if not target.has("dot"):
        return tuple(FILTERS)
    return (max(FILTERS),) * target.costs.integer_winograd_beats_dot


def _applies(_: Target, w: Weights) -> bool:
    plain = w.values.shape[2:] == (3, 3) and w.window.stride == (1, 1) and w.groups == 1
    return plain and w.method.algorithm != "direct" and bool(w.quants) and w.values.shape[1] > 1


def _centred(values: Array, zeros: Array) -> Array:
    return np.subtract(values, zeros.reshape(-1, 1, 1, 1), dtype=INT16)


def _serves(kernel: Kernel, weights: Array) -> bool:
    """Whether there are enough inputs, every point fits int16, and any image's results fit their bits."""
    factors, bits = FILTERS[side_of(kernel)]
    rows, gain = weights.reshape(len(weights), -1), max(sum(map(abs, row)) for row in factors) ** 2
    if 2 * weights.shape[1] < kernel.vector_bytes or gain * int(np.abs(rows).max()) >= 2**15:
        return False
    # Twice the larger of the positive weights' sum and the negative ones'.
    reach = np.abs(rows).sum(1, np.int64) + np.abs(rows.sum(1, np.int64))
    return 255 * int(reach.max()) < 1 << bits


def _shape(kernel: Kernel, outputs: int, channels: int) -> tuple[int, int, int, int]:
    span = side_of(kernel) + 2
    return ceil_div(outputs, kernel.columns), span, span, round_up(channels, 2) * kernel.columns


def _total(factors: tuple[int, ...], terms: Array) -> Array:
    return np.asarray(sum(f * term for f, term in zip(factors, terms, strict=True) if f))


def _points(kernel: Kernel, weights: Array) -> Array:
    """As the kernel reads them."""
    (outputs, channels, *_), factors = weights.shape, FILTERS[side_of(kernel)][0]
    points = aligned_empty(_shape(kernel, outputs, channels), INT16)
    whole = np.pad(weights, [(0, -outputs % kernel.columns), (0, channels % 2), (0, 0), (0, 0)])
    panels, length = whole.reshape(len(points), kernel.columns, -1, 2, 9), points.shape[3]
    step = ceil_div(2**14, length)  # a few panels at a time, which stay in the cache
    for first in range(0, len(points), step):
        taps = np.ascontiguousarray(panels[first : first + step].transpose(4, 0, 2, 1, 3))
        for r, down in enumerate(_total(row, taps.reshape(3, 3, -1, length)) for row in factors):
            for s, row in enumerate(factors):
                points[first : first + step, r, s] = _total(row, down)
    points.flags.writeable = False
    return points


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    assert w.quants
    packing, target = IMPLICIT_GEMM.pack(w, chooser, allocate), chooser.target
    kernels = [k for k in target.usable("qwinograd", "u8") if side_of(k) in sides_on(target)]
    wanted = w.may_grow and isinstance(w.quants.out, Quant) and len(w.values) >= FEWEST_CHANNELS
    if not (wanted and kernels):
        return packing
    weights = _centred(*w.signed())
    for kernel in sorted(kernels, key=lambda k: (-k.vector_bytes, -side_of(k))):
        size = 2 * prod(_shape(kernel, *weights.shape[:2]))
        if size <= target.costs.kept_points_bytes and _serves(kernel, weights):
            return packing._replace(points=IntegerPoints(kernel, _points(kernel, weights)))
    return packing


def _tiles(kernel: Kernel, layer: Layer) -> int:
    return prod(tiles_along(layer, axis, side_of(kernel)) for axis in (0, 1))


def _cycles(kernel: Kernel, target: Target, layer: Layer) -> float:
    (channels, outputs), costs = layer.group, target.costs
    images = prod(layer.window.dilation)  # that it interleaves
    tiles = typical(_tiles(kernel, layer)) / images
    given, made = ceil_div(channels, kernel.columns), 2 * ceil_div(outputs, kernel.columns)
    far = 2 * prod(_shape(kernel, outputs, channels)) > target.caches.l2
    steps = channels / (2 if target.has("dot") else 4)  # in the direct way's cycles
    # Few tiles wait for their weights as long as six would.
    products = made * steps * (max(tiles, 6) + costs.integer_point_cycles[far])
    each = (side_of(kernel) + 2) ** 2 * (products + tiles * (given + made) * costs.point_cycles / 2)
    return each * images / typical(prod(layer.shape[:2]))


def _tasks(b: Builder, kernel: Kernel, layer: Layer, images: int) -> Tasks:
    (height, width, outputs), apart = layer.shape, layer.window.dilation[0]
    cycles = images * height * width * _cycles(kernel, b.target, layer)
    threads = b.threads_for("qwinograd", cycles / b.target.costs.cycles_per_ns)
    unit, block = side_of(kernel) * apart, outputs
    rows, across = (typical(ceil_div(side, unit)) for side in (height, width))
    wanted = ceil_div(threads, typical(images))
    strips = ceil_div(rows * across, STRIP_TILES)
    if strips < wanted and outputs >= wanted * WIDEST_TILE:  # each would read all of the weights
        block = outputs // wanted // WIDEST_TILE * WIDEST_TILE
    else:
        strips = round_up(strips, wanted)
    strip = unit * ceil_div(rows, strips)
    return Tasks(threads, strip, ceil_div(height, strip), block, (apart, apart))


def _lower(kernel: Kernel, b: Builder, layer: Layer, x: View, y: View) -> None:
    assert layer.filter and layer.filter.quants and layer.weights
    (channels, outputs), points = layer.group, (side_of(kernel) + 2) ** 2
    near = layer.weights.nbytes <= b.target.caches.l2 // 2
    key = f"conv/qwinograd/{size_class(channels)}x{size_class(outputs)}"
    tiles = kernel.rows * b.choose.pick(key, "block_groups", 1 if near else 4, BLOCK_GROUPS)
    stride = line_stride(tiles * round_up(2 * channels, 4))
    b.need_scratch(points * (stride + tiles * 4 * kernel.columns + channels) + kernel.vector_bytes)
    args = {
        "depth": channels, "multiplier": outputs, "tiles": tiles, "point_stride": stride,
        "input_zero": layer.filter.quants.input.zero_point,
    }  # fmt: skip
    read = x.nbytes + layer.weights.nbytes
    work = layer.window.work(x.shape, outputs, 1, channels)._replace(
        bytes=read + y.nbytes,
        read=read,
        multiply_adds=x.shape[0] * _tiles(kernel, layer) * points * channels * outputs,
    )
    add_step(b, layer, kernel, args, _tasks(b, kernel, layer, x.shape[0]), x, y, work)


def _on(kernel: Kernel, layer: Layer, points: View) -> Layer:
    run = prod(points.shape[1:]) // kernel.columns
    algorithm = ALGORITHM._replace(cost=partial(_cycles, kernel), lower=partial(_lower, kernel))
    weights = points.as_strided((1, run, layer.shape[2]), (0, 2, 2 * run))
    return layer._replace(algorithm=algorithm, weights=weights)


def _for_image(b: Builder, layer: Layer) -> Layer:
    f, direct = layer.filter, layer._replace(algorithm=IMPLICIT_GEMM.algorithm)
    assert f and f.totals
    kept, forced, apart = f.packing.points, b.choose.forces("qwinograd"), layer.window.dilation
    if not (kept or forced) or not layer.epilogue.requantisation.inline or layer.dtype != UINT8:
        return direct
    if 0 in (*layer.input, *layer.shape) or apart != (spacing_of(layer),) * 2:
        return direct
    if forced:
        weights = _centred(IMPLICIT_GEMM.unpack(f), f.totals.zeros)
        serves = _serves(forced, weights)
        return _on(forced, layer, b.constant(_points(forced, weights))) if serves else direct
    assert isinstance(kept, IntegerPoints)
    if b.choose.forced:
        return direct
    gains = _cycles(kept.kernel, b.target, layer) < direct.algorithm.cost(b.target, direct)
    sizes = map(size_class, (*layer.group, prod(layer.shape[:2])))
    if b.choose.pick("conv/qwinograd/{}x{}/{}".format(*sizes), "winograd", int(gains), (0, 1)):
        return _on(kept.kernel, layer, b.shared(kept.data))
    return direct


ALGORITHM = Algorithm(
    "qwinograd", IMPLICIT_GEMM.algorithm.cost, IMPLICIT_GEMM.algorithm.lower,
    lambda _, __, x: has_dense_channels(x), lambda b, layer, x: (layer, staged(b, x)),
    has_dense_channels, is_product=True, tiles=False,
)  # fmt: skip
QWINOGRAD = Convolution(ALGORITHM, _applies, _pack, IMPLICIT_GEMM.unpack, for_image=_for_image)
