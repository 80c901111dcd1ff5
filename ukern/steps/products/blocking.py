"""Cuts a product into blocks that fit the caches, and then into tasks."""

from itertools import product
from typing import NamedTuple

from ...core import cpu
from ...core.choices import Chooser
from ...core.kernels import Kernel
from ...core.views import ceil_div, round_up

PACKED_DEPTHS = (128, 256, 384, 512, 768, 1024)  # steps of K
STREAMED_DEPTHS = (8, 16, 32, 64, 256, 2048)
STRIP_TILES = (1, 2, 4, 8, 1024)
EIGHTHS_OF_L2 = (1, 2, 3, 4, 6)


class Sizes(NamedTuple):
    """What blocking needs to know of a product."""

    m: int
    n: int
    k: int
    segments: int
    a_size: int  # bytes in an element, as the kernel reads it
    b_size: int
    sum_size: int
    stages_a: bool
    stages_b: bool
    stages_c: bool
    streams: bool  # few rows pass once over a row-major B
    whole_k: bool  # the kernel narrows its sums, so it must see all of K at once
    writes_far: bool  # writing C to memory is most of the work, so it goes row by row
    whole_lines: bool  # a row-major B's rows are whole cache lines
    b_bytes: int  # over the whole batch


class Blocks(NamedTuple):
    m: int
    n: int
    k: int
    segments: int
    strip: int  # rows


def even(extent: int, most: int, unit: int = 1) -> int:
    """The length of equal pieces of about `most` or less, in whole units."""
    pieces = ceil_div(extent, max(most // unit, 1) * unit)
    return round_up(ceil_div(extent, pieces), unit) if pieces else unit


def for_caches(choose: Chooser, key: str, s: Sizes, kernel: Kernel, unit: int) -> Blocks:
    """B's block stays in L2 while strips of A pass it. `unit` is the columns in a panel."""
    l1, l2, l3 = cpu.caches()
    group = s.sum_size // s.a_size
    if kernel.family == "dot":
        # One long row at a time is fine, but what is staged must fit scratch.
        rows = max(min(s.m, kernel.rows), min(s.n, unit) * s.stages_b)
        depth = even(s.k, max(l2 // 8 // (rows * s.a_size), 1024), 64)
    elif s.streams:
        # From memory, B must come as a few long streams. From a cache, any order will do.
        default = STREAMED_DEPTHS[-1] if s.b_bytes <= l3 // 8 else 16 * group
        if not s.whole_lines and s.m * group <= 2:  # the line that two panels share stays in L1
            default = min(default, 32)
        depth = choose.pick(key, "streamed_depth", default, STREAMED_DEPTHS)
    elif s.whole_k or (s.m <= kernel.rows and not (s.stages_a or s.stages_b)):
        depth = max(s.k * s.segments, 1)
    else:
        default = (512 if l2 > 512 << 10 else 256) * (1 if s.stages_b else 2)
        depth = group * choose.pick(key, "depth", default, PACKED_DEPTHS)
        depth += depth // 4  # one block a little too deep beats two shallow ones
    k, segments = even(s.k, depth, 16 * group if depth > 64 else 8), 1
    if max(k, depth) >= s.k:
        k, segments = max(s.k, 1), even(s.segments, max(depth, s.k) // max(s.k, 1))
    several = k < s.k or segments < s.segments

    columns = (l2 // 8) * (choose.pick(key, "b_eighths", 4, EIGHTHS_OF_L2) if s.n > unit else 4)
    columns //= k * segments * s.b_size
    rows = l2 // 4 // (k * segments * s.a_size)
    if s.streams:  # the partial sums, and B's block if it is packed, stay in L1
        room = l1 // 2 if several else l2 // 8
        columns = room // (s.m * s.sum_size + s.stages_b * k * s.b_size)
    elif s.m <= 2 * kernel.rows:  # B is not used again, so only what is staged takes room
        columns = l1 // 2 // (k * s.b_size) if s.stages_b else s.n
    if s.stages_c:
        columns = min(columns, max(l2 // 8 // (s.m * s.sum_size), 256))
    n = even(s.n, columns, unit)
    # Each panel goes down a whole strip of C, which must not outgrow the caches or the TLB.
    rows = min(rows, (l1 if s.stages_c else l2 // 4) // (min(n, s.n) * s.sum_size))
    strip = even(s.m, max(rows, 4 * kernel.rows), kernel.rows)
    if s.m > 2 * kernel.rows and s.n > unit:
        tiles = (8 if s.stages_a else 1) if s.writes_far else STRIP_TILES[-1]
        strip = min(strip, kernel.rows * choose.pick(key, "strip_tiles", tiles, STRIP_TILES))
    m = even(s.m, l2 // 4 // (n * s.sum_size), strip) if s.stages_c and several else s.m
    return Blocks(m, n, k, segments, min(strip, s.m))


def for_threads(blocks: Blocks, s: Sizes, batch: int, threads: int, rows: int, unit: int) -> Blocks:
    """Cuts further, where a cut repeats least work. K is left alone, and so are the bits."""
    if threads == 1 or batch * ceil_div(s.m, blocks.m) * ceil_div(s.n, blocks.n) >= 8 * threads:
        return blocks

    def time(block: tuple[int, int]) -> float:
        m, n = block
        down, across = ceil_div(s.m, m), ceil_div(s.n, n)
        turns = ceil_div(batch * down * across, threads)
        whole = (batch * s.m * s.n / threads + turns * min(m, s.m) * min(n, s.n)) / 2
        # Each task reads its part of both factors, or stages it; and one may be left waiting.
        repeated = (6 if s.stages_b else 1) / min(m, s.m) + (32 if s.stages_a else 4) / min(n, s.n)
        return whole * (1 + repeated + 0.1 / turns)

    cuts = (1, ceil_div(threads, batch), threads, 2 * threads, 4 * threads)
    heights = {min(blocks.m, round_up(ceil_div(s.m, cut), rows)) for cut in cuts}
    widths = {min(blocks.n, round_up(ceil_div(s.n, cut), unit)) for cut in cuts}
    m, n = min(sorted(product(heights, widths)), key=time)
    return blocks._replace(m=m, n=n, strip=even(m, blocks.strip, rows))
