"""Writes a layer down for runtime/drivers/winograd.c: its blocks of tiles, and their scratch."""

from math import prod
from typing import NamedTuple

import numpy as np

from ..._native import lib
from ...calls import CallBuilder
from ...core.arrays import FLOAT32, UINT8, Array
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.kernels import Kernel
from ...core.program import Fields, Job, Step, Work
from ...core.target import Target
from ...core.views import Shape, View, ceil_div, even, round_up
from ..filters import Points
from ..layers import Layer, has_dense_channels
from ..phases import CONVOLUTION
from ..products.operands import Operand, Panels, format_of
from ..products.staging import Stager, line_stride
from ..products.tiles import panel_ends, parts
from ..products.weights import Layout
from ..relayout import relayout, staged
from ..transposes import transpose_kernel

SIDES = (4, 2)  # of a tile; the points that are kept are the first's
BLOCK_TILES = (12, 18, 24, 36, 48, 72, 96)  # the most in a block: what the tuner tries
# The guard. A result's error follows its tile's largest pixel, which may be this many times its window's.
RATIO = 8


def layer_key(outputs: int, channels: int) -> str:
    return f"conv/winograd/{size_class(channels)}x{size_class(outputs)}"


def tiles_along(layer: Layer, axis: int, m: int) -> int:
    """Along one side, over all of the images that a dilation interleaves."""
    apart = layer.window.dilation[axis]
    short, longer = divmod(layer.shape[axis], apart)
    return longer * ceil_div(short + 1, m) + (apart - longer) * ceil_div(short, m)


def kept_points(layer: Layer, m: int) -> Array | None:
    assert layer.filter and isinstance(layer.filter.packing.points, Points)
    return layer.filter.packing.points.kept if m == SIDES[0] else None


def _slab(target: Target, panels: Panels, outputs: int) -> int:
    """The output channels that are multiplied and transformed back together."""
    most = max(1, target.costs.winograd_slab // panels.width)
    return min(most, ceil_div(outputs, panels.width)) * panels.width


def _transform(choose: Chooser, strategy: str, m: int) -> Kernel:
    options = [k for k in choose.target.usable("winograd", "f32", strategy) if k.rows == m]
    return choose.kernel(f"winograd/{strategy}/{m}", options[0], options)


def _filter_fields(target: Target, weights: Operand, transform: Kernel) -> Fields:
    """Those of a job that describe the weights, which are (groups, outputs, 9 × channels)."""
    (groups, outputs, depth), panels = weights.view.shape, weights.panels
    assert panels
    return {
        "m": transform.rows, "groups": groups, "outputs": outputs, "channels": depth // 9,
        "weights": weights.view.ref, "group_stride": weights.view.strides[0],
        "slab": _slab(target, panels, outputs), "filter_points": transform.name,
        "parts": [{"width": w, "end": end} for w, end in panel_ends(panels, outputs) if end],
    }  # fmt: skip


def compile_points(b: CallBuilder, target: Target, layout: Layout, data: View) -> None:
    """This CPU makes them for the target, and rounds as that would if it can."""
    assert b.given_out
    own = _transform(b.choose, "filter", SIDES[0])
    fuses = "fma" in target.isas[-1].capabilities
    options = (own, *b.target.usable("winograd", "f32", "filter"))
    alike = (k for k in options if k.rows == own.rows and ("fma" in k.capabilities) == fuses)
    transform = own if target.isas == b.target.isas else next(alike, own)
    fields = _filter_fields(target, layout.operand(data), transform)
    kept = b.output(b.given_out.shape, UINT8)
    job = Job("winograd_weights", fields | {"kept": kept.ref})
    b.add(Step("points", job, fields["groups"], 1, [transform], Work(kept.nbytes)))


class Block(NamedTuple):
    """The tiles that are multiplied together."""

    patches: int
    rows: int
    columns: int


def _blocks(
    m: int, b: Builder, layer: Layer, images: int, each: int, kept: bool
) -> tuple[Block, Block]:
    """A block, and how many there are along each of its axes. A tile takes `each` bytes of scratch."""
    caches, dilation = b.target.caches, layer.window.dilation
    # A block stays in L2 if it can, but each one reads or makes all of the filter's points.
    near, far = (
        max([n for n in BLOCK_TILES if n * each <= room], default=BLOCK_TILES[0])
        for room in (caches.l2 * 3 // 4, max(caches.l3 // 7, 2 * caches.l2))
    )
    default = max(near, min(far, b.target.costs.block_tiles[not kept]))
    key = f"{layer_key(*layer.group[::-1])}/{m}/{'kept' if kept else 'made'}"
    most = b.choose.pick(key, "block_tiles", default, BLOCK_TILES)
    rows, columns = (ceil_div(layer.shape[axis], dilation[axis] * m) for axis in (0, 1))
    # Whole rows come first, which read the longest runs.
    across = even(columns, most + most // 4)
    down = even(rows, (most + most // 4) // across)
    patches = even(images, min(lib.UK_MAX_PATCHES, most // (down * across)))
    counts = Block(ceil_div(images, patches), ceil_div(rows, down), ceil_div(columns, across))
    return Block(patches, down, across), counts


def _images(view: View) -> Fields:
    image, row, pixel, channel = view.strides
    channel = channel if view.shape[3] > 1 else 4
    return {"ref": view.ref, "image": image, "row": row, "pixel": pixel, "channel": channel}


def _staging(scratch: Stager, view: View, step: int, shape: Shape, out: bool) -> Fields:
    """For patches of this shape, whose pixels lie `step` apart, unless their channels adjoin."""
    if has_dense_channels(view):
        return {}
    (rows, columns, channels), pitch = shape, line_stride(4 * shape[2])
    fields: Fields = {"staged": scratch.take(rows * columns * pitch), "pitch": pitch}
    if view.strides[2] * step == 4:
        matrix = (columns - 2, channels) if out else (channels, columns)
        scratch.kernels.append(transpose_kernel(scratch.b.target, 4, *matrix))
        fields["transpose"] = scratch.kernels[-1].name
    return fields


def _add_job(m: int, b: Builder, layer: Layer, x: View, y: View) -> None:
    f, e, window, costs = layer.filter, layer.epilogue, layer.window, b.target.costs
    assert f and isinstance(f.packing.points, Points) and layer.weights and e.bias
    (channels, outputs), points, scratch = layer.group, (m + 2) ** 2, Stager(b, f.format)
    used, (_, gains, least, most) = scratch.kernels, f.packing.points
    weights, key = Operand(layer.weights.mT, layer.panels), layer_key(outputs, channels)
    left, transform = Operand(weights.view, tiled=True), _transform(b.choose, "filter", m)
    kernels = parts(b.choose, key, "gemm", format_of(left, weights), left, weights)
    fields = _filter_fields(b.target, weights, transform)
    fields["parts"] = [{"kernel": k.name, "width": k.columns, "end": end} for k, end in kernels]
    kept = None if b.choose.forced == transform else kept_points(layer, m)
    used += [part.kernel for part in kernels]
    if kept is None:
        used.append(transform)
    else:
        del fields["filter_points"]
    to_points, to_pixels = (_transform(b.choose, name, m) for name in ("input", "output"))
    used += to_points, to_pixels

    # A few short rows do not crowd a cache's sets, and without gaps they are prefetched.
    slab, row = fields["slab"], round_up(4 * channels, 64)
    row = row if row <= 256 else line_stride(row)
    images = x.shape[0] * prod(map(min, window.dilation, layer.shape))  # interleaved ones
    block, counts = _blocks(m, b, layer, images, points * (row + 4 * slab), kept is not None)
    cycles = x.shape[0] * prod(layer.shape[:2]) * layer.algorithm.cost(b.target, layer)
    threads = b.threads_for("winograd", cycles / costs.cycles_per_ns)
    tasks, tiles = prod(counts) * f.groups, prod(block)
    # Ranges of the output's channels each repeat the input's transform, so they only even out few tasks.
    span = slab * ceil_div(
        outputs, slab * (threads if tasks % threads and tasks < 4 * threads else 1)
    )

    point_stride, (height, width) = line_stride(tiles * row), (n * m + 2 for n in block[1:])
    fields |= {
        "to_points": to_points.name, "to_pixels": to_pixels.name, "images": images,
        "patches": block.patches, "range": span, "ranges": ceil_div(outputs, span),
        "points": scratch.take(points * point_stride), "point_stride": point_stride,
        "tile_stride": row, "norms": scratch.take(block.patches * block.rows * width * 32),
        "least": least, "most": most, "ratio": RATIO, "batch": tiles * points // 9,
        "bias": e.bias.ref, "gains": b.shared(gains).ref,
        "zeros": b.constant(np.zeros(channels, FLOAT32)).ref, **e.kernel_args(FLOAT32),
        "residual": _images(e.residual) if e.residual else {},
    }  # fmt: skip
    for axis, name in enumerate("yx"):
        fields[name] = {
            "input": x.shape[axis + 1], "output": y.shape[axis + 1], "padding": window.padding[axis],
            "dilation": window.dilation[axis], "tiles": block[axis + 1], "blocks": counts[axis + 1],
        }  # fmt: skip
    # The staged input is spent before the rest is needed, so they share their place.
    shared, step = scratch.size, window.dilation[1]
    fields["input"] = _images(x) | _staging(scratch, x, step, (height, width, channels), False)
    b.need_scratch(scratch.size)
    scratch.size = shared
    fields["output"] = _images(y) | _staging(scratch, y, step, (height, width, slab), True)
    fields["sums"] = scratch.take(tiles * points * 4 * slab)
    if kept is None:
        depth = even(channels, costs.made_points_depth)
        fields |= {"depth": depth, "filter": scratch.take((m + 2) * depth * 4 * slab)}
    else:
        fields["kept"] = b.shared(kept).ref
    b.need_scratch(scratch.size)

    read = x.nbytes + (f.packing.data if kept is None else kept).nbytes
    products = x.shape[0] * tiles_along(layer, 0, m) * tiles_along(layer, 1, m) * points
    work = Work(read + y.nbytes, products * channels * layer.shape[2], read=read)
    job = Job("winograd", fields)
    b.add(Step("winograd", job, tasks * fields["ranges"], threads, used, work, CONVOLUTION))


def _in_place(target: Target, layer: Layer, view: View) -> bool:
    """The driver transposes dilated planes float by float, so a copy that fits the cache pays."""
    slow = layer.window.dilation[1] > 1 and not has_dense_channels(view)
    return view.dtype.isnative and not (slow and view.nbytes <= target.caches.l3 // 6)


def lower(m: int, b: Builder, layer: Layer, source: View, target: View) -> None:
    x = source if _in_place(b.target, layer, source) else staged(b, source)
    y = target if _in_place(b.target, layer, target) else b.temporary(target.shape, FLOAT32)
    _add_job(m, b, layer, x, y)
    if x is not source:
        b.release(x)
    if y is not target:
        relayout(b, y, target)
        b.release(y)
