"""Cuts a product into blocks that fit the caches, and then into tasks."""

from itertools import product
from math import prod
from typing import NamedTuple

from ...core.choices import Chooser
from ...core.sizes import bound, is_free, larger, smaller
from ...core.views import at_most, ceil_div, even, held, round_up
from .gemm_plan import GemmPlan
from .tiles import has_narrow_panels

PACKED_DEPTHS = (128, 256, 384, 512, 768, 1024)  # steps of K
STREAMED_DEPTHS = (8, 16, 32, 64, 256, 2048)  # rows of B
STRIP_TILES = (1, 2, 4, 8, 1024)
EIGHTHS_OF_L2 = (1, 2, 3, 4, 6)  # for B's block


class Blocks(NamedTuple):
    """The most rows, columns and depth that one block of the driver takes, as BLIS names them."""

    mc: int
    nc: int
    kc: int
    segments: int
    strip: int  # rows


def _unit(p: GemmPlan) -> int:
    """Blocks of N are whole panels, and threads do not share a line of C."""
    kernel = p.parts[0].kernel
    return p.w.panels.width if p.w.panels else max(kernel.columns, 16 * (kernel.family != "gemm"))


def _depth(choose: Chooser, p: GemmPlan) -> int:
    """The most elements of K in a block."""
    (_, l2, l3), kernel, group = choose.target.caches, p.parts[0].kernel, p.format.group
    costs, narrow = choose.target.costs, group == 1 and has_narrow_panels(choose.target)
    if kernel.family == "dot":
        # One long row at a time is fine, but what is staged must fit scratch.
        rows = larger(smaller(p.m, kernel.rows), smaller(p.n, _unit(p)) * p.stages_b)
        return even(p.k, larger(l2 // 8 * group // (rows * p.sum_size), 1024), 64)
    if kernel.family == "axpy" and not p.stages_a:  # it blocks K by itself
        return max(p.k, 1)
    if p.streams:
        # From memory, B must come as a few long streams. From a cache, any order will do,
        # unless a panel is so narrow that going down it defeats the prefetchers.
        size, default = held(p.w.view).nbytes, STREAMED_DEPTHS[-1]
        if size > l3 // (3 if narrow and p.m > 4 else 8):
            default = costs.far_streams[p.m > 2 or group > 1]
        elif narrow and size > l2 // 2:
            default = costs.narrow_streams[p.m > 2]
        if p.w.view.strides[-1] % 64 and p.m * group <= 2:
            default = min(default, 32)  # so that the line which two panels share stays in L1
        return choose.pick(p.key, "streamed_depth", default, STREAMED_DEPTHS)
    # A kernel that narrows its sums must see all of K, and a lone tile has nothing to keep in cache.
    if p.epilogue.requantisation.inline or (p.m <= kernel.rows and not (p.stages_a or p.stages_b)):
        return max(p.k * p.segments, 1)
    default = (512 if narrow or l2 > 512 << 10 else 256) * (1 if p.stages_b else 2)
    # One block a little too deep beats two shallow ones.
    return group * choose.pick(p.key, "depth", default, PACKED_DEPTHS) * 5 // 4


def _columns(choose: Chooser, p: GemmPlan, depth: int) -> int:
    """The most columns in a block of that depth."""
    (l1, l2, _), column, size = choose.target.caches, depth * p.format.bits // 8, p.sum_size
    if p.streams:  # B's rows come in long runs, as far as the partial sums and what is staged allow
        room = l1 // 2 if p.stages_b and depth < p.k else l2 // 4
        columns = room // (p.m * size + p.stages_b * column)
    elif (
        p.m <= 2 * p.parts[0].kernel.rows
    ):  # B is not used again, so only what is staged takes room
        columns = l1 // 2 // column if p.stages_b else p.n
    else:
        eighths = choose.pick(p.key, "b_eighths", 4, EIGHTHS_OF_L2) if p.n > _unit(p) else 4
        columns = l2 // 8 * eighths // column
    return min(columns, max(l2 // 8 // (p.m * size), 256)) if p.stages_c else columns


def _strip(choose: Chooser, p: GemmPlan, depth: int, columns: int) -> int:
    """Each panel goes down a whole strip, whose part of A and of C must not outgrow the caches."""
    (l1, l2, l3), tile, size = choose.target.caches, p.parts[0].kernel.rows, p.sum_size
    rows = min(
        l2 // 4 // (depth * p.format.left.itemsize),
        (l1 if p.stages_c else l2 // 4) // (columns * size),
    )
    strip = even(p.m, max(rows, 4 * tile), tile)
    if p.m <= 2 * tile or p.n <= _unit(p):
        return strip
    tiles = STRIP_TILES[-1]
    if (
        p.k * p.segments <= choose.target.costs.shallow_steps * p.format.group
        and p.c.nbytes > l3 // 8
    ):
        # Memory takes C best row by row, unless its rows are only a few lines long.
        short = columns * size <= 256
        tiles = 8 if p.stages_a or short else 1
    return min(strip, tile * choose.pick(p.key, "strip_tiles", tiles, STRIP_TILES))


def _k_block(choose: Chooser, p: GemmPlan) -> tuple[int, int]:
    """Its elements, and its segments."""
    depth, whole = _depth(choose, p), larger(p.k, 1)
    k = even(p.k, depth, 16 * p.format.group if depth > 64 else 8)
    if larger(k, depth) < p.k:
        return k, 1
    return whole, even(p.segments, larger(depth, whole) // whole) if p.segments > 1 else 1


def _for_caches(choose: Chooser, p: GemmPlan, k: int, segments: int) -> Blocks:
    """B's block stays in L2 while strips of A pass it."""
    n = even(p.n, _columns(choose, p, k * segments), _unit(p))
    m, strip = p.m, _strip(choose, p, k * segments, min(n, p.n))
    if p.stages_c and k * segments < p.k * p.segments:  # all of a block's sums wait in scratch
        m = even(p.m, choose.target.caches.l2 // 4 // (n * p.sum_size), strip)
    return Blocks(m, n, k, segments, min(strip, p.m))


def _for_threads(p: GemmPlan, blocks: Blocks, threads: int) -> Blocks:
    """Cuts further, where a cut repeats least work. K is left alone, and so are the bits."""
    batch, tile = prod(p.c.shape[:-2]), p.parts[0].kernel.rows

    def tasks(m: int, n: int) -> int:
        return batch * ceil_div(p.m, m) * ceil_div(p.n, n)

    def time(block: tuple[int, int]) -> float:
        m, n = min(block[0], p.m), min(block[1], p.n)
        turns = ceil_div(tasks(m, n), threads)
        # Each task reads its part of both operands, or stages it; and one may be left waiting.
        repeated = (6 if p.stages_b else 1) / m + (32 if p.stages_a else 4) / n
        return (batch * p.m * p.n / threads + turns * m * n) * (1 + repeated + 0.1 / turns)

    if threads == 1 or tasks(blocks.mc, blocks.nc) >= 8 * threads:
        return blocks
    cuts = (1, ceil_div(threads, batch), threads, 2 * threads, 4 * threads)
    heights = {min(blocks.mc, round_up(ceil_div(p.m, cut), tile)) for cut in cuts}
    widths = {min(blocks.nc, round_up(ceil_div(p.n, cut), _unit(p))) for cut in cuts}
    m, n = min(sorted(product(heights, widths)), key=time)
    return blocks._replace(mc=m, nc=n, strip=even(m, blocks.strip, tile))


def blocks_for(choose: Chooser, p: GemmPlan, threads: int) -> Blocks:
    """Free sizes take the blocks of the largest product in their class."""
    if not is_free(p.k, *p.c.shape, *p.w.view.strides):
        return _for_threads(p, _for_caches(choose, p, *_k_block(choose, p)), threads)
    a, w = (side._replace(view=at_most(side.view)) for side in (p.a, p.w))
    most = p._replace(a=a, w=w, c=at_most(p.c))
    # Only a dot product's bits follow its blocks of K.
    dots = any(part.kernel.family == "dot" for part in p.parts)
    k, segments = _k_block(choose, p if dots else most)
    blocks = _for_threads(most, _for_caches(choose, most, bound(k), segments), threads)
    m, n = blocks[:2]
    if threads > 1:  # a smaller product is cut into as many
        m = round_up(ceil_div(p.m, ceil_div(most.m, m)), p.parts[0].kernel.rows)
        n = round_up(ceil_div(p.n, ceil_div(most.n, n)), _unit(p))
    return blocks._replace(mc=m, nc=n, kc=k)
