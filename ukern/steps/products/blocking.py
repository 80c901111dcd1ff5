"""Cuts a product into blocks that fit the caches, and then into tasks."""

from itertools import product
from math import prod
from typing import NamedTuple

from ...core import cpu
from ...core.arrays import INT32
from ...core.choices import Chooser
from ...core.views import ceil_div, even, held, round_up
from .route import Route

PACKED_DEPTHS = (128, 256, 384, 512, 768, 1024)  # steps of K
STREAMED_DEPTHS = (8, 16, 32, 64, 256, 2048)  # rows of B
FAR_STREAMS = (
    8,
    16,
)  # rows of a B in memory to read at once: the more, the more work each tile has
STRIP_TILES = (1, 2, 4, 8, 1024)
EIGHTHS_OF_L2 = (1, 2, 3, 4, 6)  # for B's block
SHALLOW = 32  # steps of K, up to which writing C to memory is most of the work


class Blocks(NamedTuple):
    m: int
    n: int
    k: int
    segments: int
    strip: int  # rows


def _unit(r: Route) -> int:
    """Blocks of N are whole panels, and threads do not share a line of C."""
    kernel = r.parts[0].kernel
    return r.w.panels.width if r.w.panels else max(kernel.columns, 16 * (kernel.family == "dot"))


def _group(r: Route) -> int:
    """The elements in a step of K."""
    return 4 if r.sums == INT32 else 1


def _depth(choose: Chooser, r: Route) -> int:
    """The most elements of K in a block."""
    (_, l2, l3), kernel, group = cpu.caches(), r.parts[0].kernel, _group(r)
    if kernel.family == "dot":
        # One long row at a time is fine, but what is staged must fit scratch.
        rows = max(min(r.m, kernel.rows), min(r.n, _unit(r)) * r.stages_b)
        return even(r.k, max(l2 // 8 * group // (rows * r.sums.itemsize), 1024), 64)
    if r.streams:
        # From memory, B must come as a few long streams. From a cache, any order will do.
        default = (
            STREAMED_DEPTHS[-1]
            if held(r.w.view).nbytes <= l3 // 8
            else FAR_STREAMS[r.m > 2 or group > 1]
        )
        if r.w.view.strides[-1] % 64 and r.m * group <= 2:
            default = min(default, 32)  # so that the line which two panels share stays in L1
        return choose.pick(r.key, "streamed_depth", default, STREAMED_DEPTHS)
    # A kernel that narrows its sums must see all of K, and a lone tile has nothing to keep in cache.
    if r.epilogue.inline or (r.m <= kernel.rows and not (r.stages_a or r.stages_b)):
        return max(r.k * r.segments, 1)
    default = (512 if l2 > 512 << 10 else 256) * (1 if r.stages_b else 2)
    # One block a little too deep beats two shallow ones.
    return group * choose.pick(r.key, "depth", default, PACKED_DEPTHS) * 5 // 4


def _columns(choose: Chooser, r: Route, depth: int) -> int:
    """The most columns in a block of that depth."""
    (l1, l2, _), column, size = cpu.caches(), depth * r.b_type.itemsize, r.sums.itemsize
    if r.streams:  # B's rows come in long runs, as far as the partial sums and what is staged allow
        room = l1 // 2 if r.stages_b and depth < r.k else l2 // 4
        columns = room // (r.m * size + r.stages_b * column)
    elif (
        r.m <= 2 * r.parts[0].kernel.rows
    ):  # B is not used again, so only what is staged takes room
        columns = l1 // 2 // column if r.stages_b else r.n
    else:
        eighths = choose.pick(r.key, "b_eighths", 4, EIGHTHS_OF_L2) if r.n > _unit(r) else 4
        columns = l2 // 8 * eighths // column
    return min(columns, max(l2 // 8 // (r.m * size), 256)) if r.stages_c else columns


def _strip(choose: Chooser, r: Route, depth: int, columns: int) -> int:
    """Each panel goes down a whole strip, whose part of A and of C must not outgrow the caches."""
    (l1, l2, l3), tile, size = cpu.caches(), r.parts[0].kernel.rows, r.sums.itemsize
    rows = min(
        l2 // 4 * _group(r) // (depth * size), (l1 if r.stages_c else l2 // 4) // (columns * size)
    )
    strip = even(r.m, max(rows, 4 * tile), tile)
    if r.m <= 2 * tile or r.n <= _unit(r):
        return strip
    tiles = STRIP_TILES[-1]
    if r.k * r.segments <= SHALLOW * _group(r) and r.c.nbytes > l3 // 8:
        tiles = 8 if r.stages_a else 1  # memory takes C best row by row
    return min(strip, tile * choose.pick(r.key, "strip_tiles", tiles, STRIP_TILES))


def for_caches(choose: Chooser, r: Route) -> Blocks:
    """B's block stays in L2 while strips of A pass it."""
    depth, whole = _depth(choose, r), max(r.k, 1)
    k, segments = even(r.k, depth, 16 * _group(r) if depth > 64 else 8), 1
    if max(k, depth) >= r.k:
        k, segments = whole, even(r.segments, max(depth, whole) // whole)
    n = even(r.n, _columns(choose, r, k * segments), _unit(r))
    m, strip = r.m, _strip(choose, r, k * segments, min(n, r.n))
    if r.stages_c and k * segments < r.k * r.segments:  # all of a block's sums wait in scratch
        m = even(r.m, cpu.caches().l2 // 4 // (n * r.sums.itemsize), strip)
    return Blocks(m, n, k, segments, min(strip, r.m))


def for_threads(r: Route, blocks: Blocks, threads: int) -> Blocks:
    """Cuts further, where a cut repeats least work. K is left alone, and so are the bits."""
    batch, tile = prod(r.c.shape[:-2]), r.parts[0].kernel.rows

    def tasks(m: int, n: int) -> int:
        return batch * ceil_div(r.m, m) * ceil_div(r.n, n)

    def time(block: tuple[int, int]) -> float:
        m, n = min(block[0], r.m), min(block[1], r.n)
        turns = ceil_div(tasks(m, n), threads)
        # Each task reads its part of both factors, or stages it; and one may be left waiting.
        repeated = (6 if r.stages_b else 1) / m + (32 if r.stages_a else 4) / n
        return (batch * r.m * r.n / threads + turns * m * n) * (1 + repeated + 0.1 / turns)

    if threads == 1 or tasks(blocks.m, blocks.n) >= 8 * threads:
        return blocks
    cuts = (1, ceil_div(threads, batch), threads, 2 * threads, 4 * threads)
    heights = {min(blocks.m, round_up(ceil_div(r.m, cut), tile)) for cut in cuts}
    widths = {min(blocks.n, round_up(ceil_div(r.n, cut), _unit(r))) for cut in cuts}
    m, n = min(sorted(product(heights, widths)), key=time)
    return blocks._replace(m=m, n=n, strip=even(m, blocks.strip, tile))
