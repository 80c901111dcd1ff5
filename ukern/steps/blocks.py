"""Describes a stack of blocked matrices to the drivers of runtime/drivers/blocks.h."""

from collections.abc import Sequence
from math import prod
from typing import Any

from .._native import ffi
from ..core import cpu
from ..core.program import Builder
from ..core.views import Axis, View, ceil_div, round_up

ONE: Axis = (1, 0, 0)
TASKS_PER_THREAD = 8
BYTES_PER_NANOSECOND = 30  # a rough copy rate, to size jobs for threads


def blocks(
    b: Builder,
    views: Sequence[View],
    offsets: Sequence[int],
    loops: Sequence[Axis],
    rows: Axis,
    columns: Axis,
    block: tuple[int, int],
) -> tuple[Any, int]:
    """The fields of a uk_blocks, and its number of tasks. `loops` are outermost first."""
    down, across = rows[0] // block[0] or 1, columns[0] // block[1] or 1
    outer = b.new("uk_loop[]", [(a[0], a[1:]) for a in reversed(loops)]) if loops else ffi.NULL
    fields = (
        [(view.slot, offset) for view, offset in zip(views, offsets, strict=True)],
        (rows[0], block[0], down, rows[1:]),
        (columns[0], block[1], across, columns[1:]),
        outer,
        len(loops),
    )
    return fields, down * across * prod([axis[0] for axis in loops])


def share(
    threads: int, loops: Sequence[Axis], rows: int, columns: int, unit: int
) -> tuple[int, int]:
    """The largest block that still gives each thread several tasks. Columns go in `unit`s."""
    if threads == 1:
        return rows, columns
    pieces = ceil_div(threads * TASKS_PER_THREAD, prod(axis[0] for axis in loops))
    if rows >= pieces:
        return rows // pieces, columns
    return 1, round_up(max(1, columns // ceil_div(pieces, rows)), unit)


def beyond_caches(total: int) -> bool:
    """Whether a copy of this many bytes finds little in the last cache, which others use too."""
    return total >= min(cpu.caches().l3, 64 << 20) // 4


def nearness(axis: Axis) -> int:
    """The shorter stride of a copy's axis. Near axes go innermost, to finish lines on both sides."""
    return min(abs(axis[1]), abs(axis[2]) or abs(axis[1]))
