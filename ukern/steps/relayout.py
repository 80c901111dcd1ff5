"""Plans the copy of any strided view into any other: by transposes, byte shuffles or plain moves."""

from functools import cache, lru_cache
from math import inf, prod
from operator import itemgetter

from ..core import cpu, kernels
from ..core.arrays import UINT8
from ..core.choices import size_class
from ..core.kernels import Kernel
from ..core.program import Builder, Step, Work
from ..core.views import Axis, View, ceil_div, merge_axes, round_up
from .blocks import ONE, beyond_caches, blocks, share
from .shuffles import add_shuffle, find_shuffle

TRANSPOSE_TYPES = {1: "x8", 2: "x16", 3: "x24", 4: "x32", 8: "x64"}
BYTES_PER_NANOSECOND = 30  # a rough copy rate, to size jobs for threads
VECTOR_COSTS = {64: 1.0, 32: 1.3, 16: 2.4, 4: 8.0}  # relative time per byte of a transpose tile
BLOCK_BYTES = (256, 1024, 4096, 16384, 1 << 30)


def relayout(b: Builder, source: View, target: View) -> None:
    """Copies `source` to `target`, which has its shape and its type in either byte order."""
    total = target.nbytes
    if not total:
        return
    if source.dtype.byteorder != target.dtype.byteorder and source.dtype != target.dtype:
        source, target = _as_bytes(source, reverse=True), _as_bytes(target, reverse=False)
    views = (target, source)
    axes, offsets = merge_axes(views)
    size = target.dtype.itemsize
    if axes and axes[-1][1] == axes[-1][2] == size:
        size *= axes.pop()[0]

    forced = b.choose.forced
    matrix = _find_matrix(axes, size) if size in TRANSPOSE_TYPES else None
    if forced and forced.family == "transpose" and not matrix:
        axes, size, matrix = _thin_matrix(axes, size, source, forced.element_size)
    flow = forced.family if forced else ""
    thin = not matrix or min(matrix[0][0], matrix[1][0]) * size < 32
    if flow == "shuffle" or (thin and axes and flow not in ("transpose", "copy")):
        pattern = find_shuffle(axes, size, b.choose.forces("shuffle"))
        if pattern:
            threads = b.threads_for("shuffle", total / BYTES_PER_NANOSECOND)
            add_shuffle(b, views, offsets, pattern, threads)
            return
    if (flow == "transpose" and matrix) or (
        matrix and flow != "copy" and _fills_tiles(size, *matrix)
    ):
        _add_transpose(b, views, offsets, axes, *matrix, size)
    else:
        _add_copy(b, views, offsets, axes, size)


def staged(b: Builder, source: View) -> View:
    """A dense copy of `source` in the arena, in native byte order."""
    copy = b.temporary(source.shape, source.dtype.newbyteorder("="))
    relayout(b, source, copy)
    return copy


def _as_bytes(view: View, reverse: bool) -> View:
    """Two more axes: the numbers in an element, and the bytes in a number."""
    itemsize = view.dtype.itemsize
    unit = {"c": itemsize // 2, "U": 4}.get(view.dtype.kind, itemsize)
    shape, strides = (itemsize // unit, unit), (unit, -1 if reverse else 1)
    laid = view.laid(view.shape + shape, view.strides + strides, unit - 1 if reverse else 0)
    return laid._replace(dtype=UINT8)


def _find_matrix(axes: list[Axis], size: int) -> tuple[Axis, Axis] | None:
    """The axes along which the target and the source are contiguous: its rows and columns."""
    if axes and axes[-1][1] == size:
        for axis in axes[:-1]:
            if abs(axis[2]) == size:
                return axes[-1], axis
    return None


def _thin_matrix(
    axes: list[Axis], size: int, source: View, wanted: int
) -> tuple[list[Axis], int, tuple[Axis, Axis] | None]:
    """A matrix of one column, so that a forced kernel serves every shape of its element."""
    itemsize = source.dtype.itemsize
    if size % wanted or wanted not in (itemsize, itemsize * (source.shape or (1,))[-1]):
        return axes, size, None
    if size > wanted or not axes or axes[-1][1] != wanted:
        axes = [*axes, (size // wanted, wanted, wanted)]
    column = (1, 0, wanted)
    return [column, *axes], wanted, (axes[-1], column)


def _nearness(axis: Axis) -> int:
    """Its shorter stride. Looping over near axes first finishes cache lines on both sides."""
    return min(abs(axis[1]), abs(axis[2]) or abs(axis[1]))


def _fills_tiles(size: int, rows: Axis, columns: Axis) -> bool:
    """Whether vectors beat moving the elements one by one."""
    short, long = sorted((rows[0], columns[0]))
    return short >= min(4, 16 // size) + 2 * (size == 1) and short * long >= 48


@cache
def _plain_tiles(size: int) -> list[tuple[int, int, float, float, Kernel]]:
    """Rows, columns and rough costs of a tile, with aligned and with ragged output rows."""
    line, tiles = 64 // size if size != 3 else 16, []
    for k in kernels.usable("transpose", TRANSPOSE_TYPES[size], ""):
        vector = cpu.isas()[k.isa].vector_bytes
        if k.rows <= line and k.columns <= line:
            # Short loads and stores cost more, unless whole ones would straddle two lines anyway.
            area, cost = k.rows * k.columns * size, VECTOR_COSTS[vector]
            aligned = area * (cost + 4 / (k.columns * size) + 8 / (k.rows * size)) + 60
            ragged = area * (max(cost, 1.3) + 8 / (k.rows * size) + k.columns * size / 500) + 20
            spills = 1.2 if area > 32 * vector else 1
            tiles.append((k.rows, k.columns, aligned * spills, ragged * spills, k))
    return tiles


@lru_cache(maxsize=1024)
def transpose_kernel(size: int, rows: int, columns: int) -> Kernel:
    """The plain tile that covers a matrix of this shape at the least cost."""
    ragged, least = rows * size % 64 != 0 and size != 3, inf
    for tile_rows, tile_columns, aligned_cost, ragged_cost, kernel in _plain_tiles(size):
        cost = (-rows // tile_rows) * (-columns // tile_columns)
        staging = 1 + (tile_rows > rows) + (tile_columns > columns)
        if (total := cost * staging * (ragged_cost if ragged else aligned_cost)) < least:
            least, best = total, kernel
    return best


def _order(total: int, size: int, rows: Axis, columns: Axis, crowded: bool) -> str:
    """The strategy, from templates/transpose_tiles.c.j2, for `total` bytes of such matrices."""
    if beyond_caches(total) and (rows[0] * size >= 512 or columns[1] == rows[0] * size):
        return "stream"
    if beyond_caches(total * (2 if size == 1 else 1)) or (crowded and 2 * total > cpu.caches().l2):
        return "prefetch"
    return "diagonal" if crowded and size != 3 and columns[0] >= 128 else ""


def _add_transpose(
    b: Builder,
    views: tuple[View, View],
    offsets: list[int],
    axes: list[Axis],
    rows: Axis,
    columns: Axis,
    size: int,
) -> None:
    loops = [axis for axis in axes if axis is not rows and axis is not columns]
    loops.sort(key=_nearness, reverse=True)
    if columns[2] < 0:  # a mirrored source is read forwards, and the target's rows run backwards
        offsets = [at + (columns[0] - 1) * s for at, s in zip(offsets, columns[1:], strict=True)]
        columns = (columns[0], -columns[1], size)
    total, type = views[0].nbytes, TRANSPOSE_TYPES[size]
    default = transpose_kernel(size, min(rows[0], 1024), min(columns[0], 1024))
    # The output rows of a tile then compete for a few cache sets.
    crowded = columns[1] % (512 if size <= 2 else 1024) == 0
    shape = size_class(min(rows[0], columns[0], 256)) + ("/crowded" if crowded else "")
    if total > cpu.caches().l1 // 2 and (order := _order(total, size, rows, columns, crowded)):
        ordered = kernels.best("transpose", type, order)
        if ordered and ordered[0].rows <= rows[0] and ordered[0].columns <= columns[0]:
            default = ordered[0]
    key = f"transpose/{type}/{size_class(total)}/{shape}"
    kernel = b.choose.kernel(key, default, kernels.usable("transpose", type))
    threads = b.threads_for(key, total / BYTES_PER_NANOSECOND)

    down, across = rows[0], columns[0]
    if total > cpu.caches().l1:
        # A walk in panels blocks by itself; the others must not stray over too many pages.
        run = BLOCK_BYTES[-1] if kernel.strategy in ("prefetch", "stream") else 4096
        down = b.choose.pick(key, "output_run_bytes", BLOCK_BYTES[-1], BLOCK_BYTES) // size
        across = b.choose.pick(key, "input_run_bytes", run, BLOCK_BYTES) // size
        unit = max(64, 512 // size)
        most_across, most_down = share(threads, loops, ceil_div(columns[0], unit), rows[0], 256)
        down, across = min(down, most_down), min(across, unit * most_across)
    block = round_up(down, kernel.rows), round_up(across, kernel.columns)
    fields, tasks = blocks(b, views, offsets, loops, rows, columns, block)
    job = b.new("uk_transpose_job *", (fields, kernel.function))
    b.add(Step("transpose", "transpose", job, tasks, threads, (kernel,), Work(2 * total)))


def _near_axes(loops: list[Axis]) -> list[Axis]:
    """The last loops: those within a cache line on either side, or enough to fill a kernel call."""
    count = 1
    while count < len(loops) and (
        _nearness(loops[-count - 1]) < 64 or count < 2 or prod(a[0] for a in loops[-count:]) < 256
    ):
        count += 1
    return loops[-count:]


def _add_copy(
    b: Builder, views: tuple[View, View], offsets: list[int], axes: list[Axis], size: int
) -> None:
    total = views[0].nbytes
    key = f"copy/{size_class(size)}/{size_class(total)}"
    default = kernels.best("copy", "x8")[1]
    kernel = b.choose.kernel(key, default, kernels.usable("copy", "x8"))
    threads = b.threads_for(key, total / BYTES_PER_NANOSECOND + total / size / 3)
    loops, layers = sorted(axes, key=_nearness, reverse=True), ONE
    if loops and size < 1024:
        near = _near_axes(loops)
        loops = loops[: -len(near)]
        columns, rows = sorted([ONE, *near], key=itemgetter(0))[-2:]
        if rest := [axis for axis in near if axis is not rows and axis is not columns]:
            layers = rest.pop()
        loops += rest
        # The kernel takes a few rows at once, which should be the nearer side in the target.
        if columns is not ONE and (rows[1] > columns[1]) == (min(rows[0], columns[0]) >= 4):
            rows, columns = columns, rows
        most_across = b.choose.pick(key, "columns", 256, (32, 64, 256, 1024))
        across = min(columns[0], most_across if rows[0] >= 8 else 4 * most_across)
        block = max(64, 4096 // across // 64 * 64), across
    else:
        rows, columns, size = loops.pop() if loops else ONE, (size, 1, 1), 0
        block = share(threads, loops, rows[0], columns[0], 4096)
    fields, tasks = blocks(b, views, offsets, loops, rows, columns, block)
    job = b.new("uk_copy_job *", (fields, kernel.function, size, (layers[0], layers[1:])))
    b.add(Step("copy", "copy", job, tasks, threads, (kernel,), Work(2 * total)))
