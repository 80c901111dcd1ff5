"""3×3 float layers at stride 1 by Winograd's algorithm, through runtime/drivers/winograd.c.

A tile of m × m results takes (m + 2)² multiplications for each pair of channels, its *points*, where
the direct way takes 9 m². The filter keeps the direct packing, which the guard needs. Its points are
four times as large, so they are kept only if they would stay in a cache; if not, the driver makes them
as it goes, which is faster than reading them from memory.
"""

from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from ..._native import lib
from ...calls import CallBuilder, call
from ...core.arrays import FLOAT32, UINT8, Allocate, Array
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.kernels import Kernel
from ...core.methods import DEFAULT_METHOD
from ...core.program import Fields, Job, Step, Work
from ...core.target import Target
from ...core.views import View, ceil_div, even
from ..filters import Packing, Points, Weights
from ..layers import Algorithm, Convolution, Layer, has_dense_channels
from ..phases import CONVOLUTION
from ..products.operands import Operand, Panels, format_of
from ..products.staging import Stager, line_stride
from ..products.tiles import parts
from ..products.weights import Layout
from ..relayout import relayout, staged
from ..transposes import transpose_kernel
from .gemm import IMPLICIT_GEMM

SIDES = (4, 2)  # of a tile; the points that are kept are the first's
BLOCK_TILES = (12, 18, 24, 36, 48, 72, 96)  # the most in a block: what the tuner tries
FEWEST_CHANNELS = (
    12,
    32,
)  # in the only group, and in each of several; below that, transforms dominate
# The guard. A result's error follows its tile's largest pixel, which may be this many times its window's.
RATIO = 8
MOST_GAIN = 2.0**20  # between the channels with the largest weights and the smallest
SAFE = 2.0**100  # sums between this and its inverse neither overflow nor underflow in a transform


def has_the_window(w: Weights) -> bool:
    return not w.quants and w.values.shape[2:] == (3, 3) and w.window.stride == (1, 1)


def _applies(w: Weights) -> bool:
    if not has_the_window(w) or w.method.algorithm == "direct":
        return False
    channels = min(w.values.shape[1], len(w.values) // w.groups)
    if w.method.algorithm == "auto" and channels < FEWEST_CHANNELS[w.groups > 1]:
        return False
    # A weight that is not finite would reach the results whose windows give it only padding.
    return bool(1 / SAFE < max(w.values.max(), -w.values.min()) < SAFE)


def _key(outputs: int, channels: int) -> str:
    return f"conv/winograd/{size_class(channels)}x{size_class(outputs)}"


def _slab(target: Target, panels: Panels) -> int:
    """The output channels that are multiplied and transformed back together."""
    return max(1, target.costs.winograd_slab // panels.width) * panels.width


def _transform(choose: Chooser, strategy: str, m: int) -> Kernel:
    options = [k for k in choose.target.usable("winograd", "f32", strategy) if k.rows == m]
    return choose.kernel(f"winograd/{strategy}/{m}", options[0], options)


def _filter_fields(b: Builder, weights: Operand, m: int, used: list[Kernel]) -> Fields:
    """Those of a job that describe the weights, which are (groups, outputs, 9 × channels)."""
    (groups, outputs, depth), panels = weights.view.shape, weights.panels
    assert panels
    key, left = _key(outputs, depth // 9), Operand(weights.view, tiled=True)
    kernels = parts(b.choose, key, "gemm", format_of(left, weights), left, weights)
    transform = _transform(b.choose, "filter", m)
    used += [*(part.kernel for part in kernels), transform]
    return {
        "m": m, "groups": groups, "outputs": outputs, "channels": depth // 9,
        "weights": weights.view.ref, "group_stride": weights.view.strides[0],
        "slab": _slab(b.target, panels), "filter_points": transform.name,
        "parts": [{"kernel": k.name, "width": k.columns, "end": end} for k, end in kernels],
    }  # fmt: skip


def _compile_points(b: CallBuilder, layout: Layout, data: View) -> None:
    assert b.given_out
    used: list[Kernel] = []
    fields = _filter_fields(b, layout.operand(data), SIDES[0], used)
    kept = b.output(b.given_out.shape, UINT8)
    job = Job("winograd_weights", fields | {"kept": kept.ref})
    b.add(Step("points", job, fields["groups"], 1, used, Work(kept.nbytes)))


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    plain = w._replace(method=DEFAULT_METHOD)  # it saves more than bfloat16 would
    packing, (outputs, channels, *_) = IMPLICIT_GEMM.pack(plain, chooser, allocate), w.values.shape
    size = packing.data.nbytes * (SIDES[0] + 2) ** 2 // 9
    fits = size <= chooser.target.costs.kept_points_bytes
    kept = None
    if chooser.pick(_key(outputs // w.groups, channels), "keeps_points", int(fits), (0, 1)):
        kept = allocate((size,), UINT8)
        call(_compile_points, (packing.layout,), (packing.data,), kept, 1)
        kept.flags.writeable = False

    # The guard weighs each input channel by its largest weight. No gain is below 1, so no norm underflows.
    rows = w.values.reshape(w.groups, -1, channels * 9)
    largest = np.maximum(rows.max(1), -rows.min(1)).reshape(-1, 9).max(1).astype(np.float64)
    unit = max(largest.min(), largest.max() / MOST_GAIN)
    gains = np.maximum(largest / unit, 1).astype(FLOAT32)
    least, most = max(1, 1 / unit) / SAFE, min(1, 1 / unit) * SAFE
    return packing._replace(points=Points(kept, gains, float(least), float(most)))


def _tiles(layer: Layer, axis: int, m: int) -> int:
    """Along one side, over all of the images that a dilation interleaves."""
    apart = layer.window.dilation[axis]
    short, longer = divmod(layer.shape[axis], apart)
    return longer * ceil_div(short + 1, m) + (apart - longer) * ceil_div(short, m)


def _kept(layer: Layer, m: int) -> Array | None:
    assert layer.filter and layer.filter.packing.points
    return layer.filter.packing.points.kept if m == SIDES[0] else None


def _cycles(m: int, target: Target, layer: Layer) -> float:
    assert layer.filter
    costs, tiles, (channels, outputs) = (
        target.costs,
        _tiles(layer, 0, m) * _tiles(layer, 1, m),
        layer.group,
    )
    lanes = max(1, target.vector_bytes // 4)
    given, made = ceil_div(channels, lanes), ceil_div(outputs, lanes)
    given += 3 * (channels % lanes > 0 and "masks" not in target.isas[-1].capabilities)
    # A product of few rows waits for its weights as long as one of four.
    products = channels * made * (1.1 * max(tiles, 4) + costs.filter_point_cycles[_kept(layer, m) is None])
    transforms = tiles * (given + 2 * made + 2) * costs.point_cycles
    return layer.filter.groups * (m + 2) ** 2 * (products + transforms) / prod(layer.shape[:2])


def _for_image(b: Builder, layer: Layer) -> Layer:
    """The choice follows one image's size alone, so a result's bits follow neither threads nor batch."""
    assert layer.filter
    direct = layer._replace(algorithm=IMPLICIT_GEMM.algorithm)
    if 0 in (*layer.input, *layer.shape):
        return direct
    costs = {m: _cycles(m, b.target, layer) for m in SIDES}
    if layer.filter.method.algorithm == "auto":
        # A direct layer shares a chain's tiles, and if it is dilated, skips the taps in the padding.
        taps = layer.window.work((1, *layer.input), 1, 4, 1).multiply_adds / prod(layer.shape[:2])
        share = 0.9 * (taps / 9 if max(layer.window.dilation) > 1 else 1)
        costs[0] = share * direct.algorithm.cost(b.target, direct)
    key = f"{_key(*layer.group[::-1])}/{size_class(prod(layer.shape[:2]))}"
    m = b.choose.pick(key, "tile_side", min(costs, key=costs.__getitem__), list(costs))
    if forced := b.choose.forces("winograd"):
        m = forced.rows
    return layer._replace(algorithm=BY_SIDE[m]) if m else direct


class Block(NamedTuple):
    """The tiles that are multiplied together."""

    patches: int
    rows: int
    columns: int


def _block(most: int, images: int, rows: int, columns: int) -> Block:
    """Of about `most` tiles, from images of so many. Whole rows come first, which read the longest runs."""
    across = even(columns, most + most // 4, 1)
    down = even(rows, max(1, (most + most // 4) // across), 1)
    patches = min(lib.UK_MAX_PATCHES, max(1, most // (down * across)))
    return Block(even(images, patches, 1), down, across)


def _images(view: View) -> Fields:
    image, row, pixel, channel = view.strides
    channel = channel if view.shape[3] > 1 else 4
    return {"ref": view.ref, "image": image, "row": row, "pixel": pixel, "channel": channel}


def _lower(m: int, b: Builder, layer: Layer, source: View, target: View) -> None:
    x = source if source.dtype.isnative else staged(b, source)
    y = target if target.dtype.isnative else b.temporary(target.shape, FLOAT32)
    _add_job(m, b, layer, x, y)
    if x is not source:
        b.release(x)
    if y is not target:
        relayout(b, y, target)
        b.release(y)


def _add_job(m: int, b: Builder, layer: Layer, x: View, y: View) -> None:
    f, e, window, target = layer.filter, layer.epilogue, layer.window, b.target
    assert f and f.packing.points and layer.weights and e.bias
    (channels, outputs), points, used = layer.group, (m + 2) ** 2, list[Kernel]()
    _, gains, least, most = f.packing.points
    fields = _filter_fields(b, Operand(layer.weights.mT, layer.panels), m, used)
    slab, row = fields["slab"], line_stride(4 * channels)
    kept = None if b.choose.forced == used[-1] else _kept(layer, m)
    if kept is not None:
        used.pop()

    # A block's points and sums stay in L2 if they can, but each block reads or makes all of the filter's.
    fewest = target.costs.block_tiles[kept is None]
    fitting = [n for n in BLOCK_TILES if n * points * (row + 4 * slab) <= target.caches.l2 * 3 // 4]
    key = f"{_key(outputs, channels)}/{m}/{'made' if kept is None else 'kept'}"
    wanted = b.choose.pick(key, "block_tiles", max([fewest, *fitting]), BLOCK_TILES)
    sides = [ceil_div(ceil_div(layer.shape[a], window.dilation[a]), m) for a in (0, 1)]
    images = x.shape[0] * prod(map(min, window.dilation, layer.shape))
    block = _block(wanted, images, *sides)
    blocks = [ceil_div(whole, part) for whole, part in zip((images, *sides), block, strict=True)]

    cycles = x.shape[0] * prod(layer.shape[:2]) * _cycles(m, target, layer)
    threads = b.threads_for("winograd", cycles / target.costs.cycles_per_ns)
    tasks, slabs = prod(blocks) * f.groups, ceil_div(outputs, slab)
    # Ranges of the output's channels each repeat the input's transform, so they only even out few tasks.
    span = slab * ceil_div(slabs, threads if tasks % threads and tasks < 4 * threads else 1)

    scratch, tiles = Stager(b, f.format), prod(block)
    point_stride, pixels = line_stride(tiles * row), (block.rows * m + 2) * (block.columns * m + 2)
    fields |= {
        "points": scratch.take(points * point_stride), "point_stride": point_stride,
        "tile_stride": row, "sums": scratch.take(tiles * points * 4 * slab),
        "norms": scratch.take(block.patches * block.rows * (block.columns * m + 2) * 32),
        "images": images, "patches": block.patches, "range": span, "ranges": ceil_div(outputs, span),
        "least": least, "most": most, "ratio": RATIO, "batch": tiles * points // 9,
        "bias": e.bias.ref, "gains": b.shared(gains).ref,
        "zeros": b.constant(np.zeros(channels, FLOAT32)).ref, **e.kernel_args(FLOAT32),
    }  # fmt: skip
    if kept is None:
        depth = even(channels, target.costs.made_points_depth, 1)
        fields |= {"depth": depth, "filter": scratch.take((m + 2) * depth * 4 * slab)}
    else:
        fields["kept"] = b.shared(kept).ref
    for axis, name in enumerate("yx"):
        fields[name] = {
            "input": x.shape[axis + 1], "output": y.shape[axis + 1], "padding": window.padding[axis],
            "dilation": window.dilation[axis], "tiles": block[axis + 1], "blocks": blocks[axis + 1],
        }  # fmt: skip
    if e.residual:
        fields["residual"] = _images(e.residual)
    for name, view, count, transform in (
        ("input", x, channels, "to_points"),
        ("output", y, slab, "to_pixels"),
    ):
        used.append(_transform(b.choose, name, m))
        fields |= {name: _images(view), transform: used[-1].name}
        if has_dense_channels(view):
            continue
        pitch = line_stride(4 * count)
        fields[name] |= {"staged": scratch.take(pixels * pitch), "pitch": pitch}
        if view.strides[2] * window.dilation[1] == 4:
            shape = count, min(block.columns * m, view.shape[2])
            used.append(transpose_kernel(target, 4, *shape[:: 1 if view is x else -1]))
            fields[name]["transpose"] = used[-1].name
    b.need_scratch(scratch.size)

    read = x.nbytes + (f.packing.data if kept is None else kept).nbytes
    products = x.shape[0] * _tiles(layer, 0, m) * _tiles(layer, 1, m) * points
    work = Work(read + y.nbytes, products * channels * layer.shape[2], read=read)
    job = Job("winograd", fields)
    b.add(Step("winograd", job, tasks * fields["ranges"], threads, used, work, CONVOLUTION))


BY_SIDE = {
    m: Algorithm("winograd", partial(_cycles, m), partial(_lower, m), is_product=True, tiles=False)
    for m in SIDES
}
WINOGRAD = Convolution(
    BY_SIDE[SIDES[0]], _applies, _pack, IMPLICIT_GEMM.unpack, for_image=_for_image
)
