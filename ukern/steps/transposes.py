"""Copies between views that are contiguous along different axes: the tile, the order, the blocks."""

from functools import cache, lru_cache
from math import inf

from ..core.builder import Builder
from ..core.choices import size_class
from ..core.kernels import Kernel
from ..core.program import Job, Step, Work
from ..core.sizes import is_free, smaller, typical
from ..core.target import Target
from ..core.views import Axis, ceil_div, round_up
from .blocks import Views, beyond_caches, blocks, nearness, share

Matrix = tuple[Axis, Axis]  # its rows and columns

TRANSPOSE_TYPES = {1: "x8", 2: "x16", 3: "x24", 4: "x32", 8: "x64"}
IN_PANELS = "prefetch", "stream", "buffered"  # orders of tiles
BLOCK_BYTES = (32, 256, 1024, 4096, 16384, 1 << 30)


def fills_tiles(size: int, rows: Axis, columns: Axis) -> bool:
    """Whether vectors beat moving the elements one by one."""
    short, long = sorted((typical(rows[0]), typical(columns[0])))
    return size == 3 or short * size >= 16 or (short >= 8 and (long >= 64 or rows[0] >= 16))


def aliasing_stride(target: Target, size: int) -> int:
    return target.costs.narrow_aliasing_stride if size <= 2 else target.costs.aliasing_stride


def _is_skewed(target: Target, stride: int, size: int) -> bool:
    """A little off an aliasing stride, rows still share sets, and their stores straddle two lines."""
    return stride > 256 and stride % 64 != 0 and (stride + 8) % aliasing_stride(target, size) <= 16


def stride_class(target: Target, stride: int, size: int) -> str:
    """Of the output's rows, as tuning files name it: "crowded" at an aliasing stride, or "skewed"."""
    if stride % aliasing_stride(target, size) == 0:
        return "crowded"
    return "skewed" if _is_skewed(target, stride, size) else ""


@cache
def _plain_tiles(target: Target, size: int) -> list[tuple[int, int, float, float, Kernel]]:
    """Rows, columns and rough costs of a tile, with aligned and with ragged output rows."""
    line, tiles, costs = 64 // size if size != 3 else 16, [], target.costs.tile_costs
    for k in target.usable("transpose", TRANSPOSE_TYPES[size], ""):
        if not k.default or k.rows > line or k.columns > line:
            continue
        vector = k.vector_bytes
        cost, load, store = costs[vector], k.columns * size, k.rows * size
        spills = vector > 16 and load == store == vector and 2 * k.rows >= vector
        area = k.rows * load * (target.costs.spilling_tile_factor if spills else 1)
        # Short loads and stores cost more, unless whole ones would straddle two lines anyway.
        aligned = area * (cost + (vector - 16) / (12 * load) + 8 / store) + 60
        ragged = area * (max(cost, costs[32]) + load / 500 + 10 / store) + 20
        tiles.append((k.rows, k.columns, aligned, ragged, k))
    return tiles


def transpose_kernel(target: Target, size: int, rows: int, columns: int) -> Kernel:
    """The plain tile that covers a matrix of this shape at the least cost."""
    return _cheapest_tile(target, size, typical(rows), typical(columns))


@lru_cache(maxsize=1024)
def _cheapest_tile(target: Target, size: int, rows: int, columns: int) -> Kernel:
    ragged, least = rows * size % 64 != 0 and size != 3, inf
    for tile_rows, tile_columns, aligned_cost, ragged_cost, kernel in _plain_tiles(target, size):
        cost = (-rows // tile_rows) * (-columns // tile_columns)
        staging = 1 + (tile_rows > rows) / 2 + 2 * (tile_columns > columns)
        if (total := cost * staging * (ragged_cost if ragged else aligned_cost)) < least:
            least, best = total, kernel
    return best


def _is_far(target: Target, total: int, size: int) -> bool:
    return beyond_caches(target, total * (target.costs.streamed_byte_weight if size == 1 else 1))


def _gains_by_buffer(target: Target, total: int, size: int, rows: Axis, columns: Axis) -> bool:
    """Whether a tile's rows would push each other out of L2. The narrower its elements, the more it has."""
    l2, pitch = target.caches.l2, columns[1]
    streams_well = size >= 4 or target.vector_bytes >= 64
    if size == 3 or (streams_well and _is_far(target, total, size)):
        return False
    if _is_skewed(target, pitch, size):
        return total > l2 * (1 + (size >= 4) * size // 4) // 2
    if target.vector_bytes >= 64 or total < 2 * l2:  # a vector of a whole line reads each line once
        return False
    read_badly = size == 1 and bool(stride_class(target, rows[2], size))
    return read_badly or (size <= 4 and pitch % (1024 * size) == 0)


def _order(target: Target, total: int, size: int, rows: Axis, columns: Axis, aliased: bool) -> str:
    """For `total` bytes of such matrices. templates/transpose_tiles.c.j2 describes the orders."""
    l2, pitch = target.caches.l2, columns[1]
    if _gains_by_buffer(target, total, size, rows, columns):
        return "buffered"
    if _is_far(target, total, size) and (rows[0] * size >= 512 or pitch == rows[0] * size):
        return "stream"
    near = l2 * (
        0.5 if size == 3 else target.costs.diagonal_l2s if target.vector_bytes >= 64 else 4
    )
    if beyond_caches(target, total * (2 if size == 1 else 1)) or (aliased and total > near):
        return "prefetch"
    return "diagonal" if aliased and size != 3 and columns[0] >= 128 else ""


def _default_kernel(
    target: Target, total: int, size: int, rows: Axis, columns: Axis, cache_aliased: bool
) -> Kernel:
    plain = transpose_kernel(target, size, min(rows[0], 1024), min(columns[0], 1024))
    # A matrix smaller than a page has nothing to reorder, and a fence after each would cost more.
    if 2 * total <= target.caches.l1 or rows[0] * columns[0] * size < 4096:
        return plain
    type, order = TRANSPOSE_TYPES[size], _order(target, total, size, rows, columns, cache_aliased)
    for kernel in target.best("transpose", type, order) if order else ():
        # Its tile is large, and must not spend too much on overlap.
        sides = (rows[0], kernel.rows), (columns[0], kernel.columns)
        if all(tile <= count and round_up(count, tile) <= 1.3 * count for count, tile in sides):
            return kernel
    return plain


def add_transpose(
    b: Builder, views: Views, offsets: list[int], axes: list[Axis], matrix: Matrix, size: int
) -> None:
    rows, columns = matrix
    loops = [axis for axis in axes if axis is not rows and axis is not columns]
    loops.sort(key=nearness, reverse=True)
    if columns[2] < 0:  # a mirrored source is read forwards, and the target's rows run backwards
        offsets = [at + (columns[0] - 1) * s for at, s in zip(offsets, columns[1:], strict=True)]
        columns = (columns[0], -columns[1], size)
    total, type = typical(views[0].nbytes), TRANSPOSE_TYPES[size]
    usual = [tuple(map(typical, axis)) for axis in (rows, columns)]
    # Strides decide between kernels that differ severalfold, so they are the true ones.
    large = total > b.target.caches.l1 // 2 or not is_free(columns[1])
    strides = stride_class(b.target, columns[1], size) if large else ""
    cache_aliased, skewed = strides == "crowded", strides == "skewed"
    default = _default_kernel(b.target, total, size, usual[0], usual[1], cache_aliased)
    shape = size_class(min(usual[0][0], usual[1][0], 256))
    shape += f"/{strides}" if strides else ""
    key = f"transpose/{type}/{size_class(total)}/{shape}"
    kernel = b.choose.kernel(key, default, b.target.usable("transpose", type))
    threads = b.threads_for(key, total / b.target.costs.copied_bytes_per_ns)

    down, across = rows[0], columns[0]
    if total > b.target.caches.l1:
        # A walk in panels blocks by itself; the others must not stray over too many pages.
        run = BLOCK_BYTES[-1] if kernel.strategy in IN_PANELS else 4096
        if not kernel.strategy and size > 3 and skewed:
            run = BLOCK_BYTES[0]  # straight down, so that few output rows are open at a time
        down = b.choose.pick(key, "output_run_bytes", BLOCK_BYTES[-1], BLOCK_BYTES) // size
        across = b.choose.pick(key, "input_run_bytes", run, BLOCK_BYTES) // size
        unit = max(64, 512 // size)
        most_across, most_down = share(threads, loops, ceil_div(columns[0], unit), rows[0], 256)
        down, across = smaller(down, most_down), smaller(across, unit * most_across)
    block = round_up(down, kernel.rows), round_up(across, kernel.columns)
    fields, tasks = blocks(views, offsets, loops, rows, columns, block)
    job = Job("transpose", {"blocks": fields, "kernel": kernel.name})
    b.add(Step("transpose", job, tasks, threads, (kernel,), Work(2 * total)))
