"""Describes a stack of blocked matrices to the drivers of runtime/drivers/blocks.h."""

from collections.abc import Sequence
from math import prod

from ..core.program import Fields
from ..core.sizes import larger, typical
from ..core.target import Target
from ..core.views import Axis, View, ceil_div, round_up

Views = Sequence[View]  # the target, and then the sources
Block = tuple[int, int]  # rows and columns

ONE: Axis = (1, 0, 0)
TASKS_PER_THREAD = 8


def loop(axis: Axis) -> Fields:
    """As a uk_loop."""
    return {"count": axis[0], "stride": axis[1:]}


def blocks(
    views: Views, offsets: list[int], loops: list[Axis], rows: Axis, columns: Axis, block: Block
) -> tuple[Fields, int]:
    """The fields of a uk_blocks, and its number of tasks. `loops` are outermost first."""
    height, width = block
    down, across = larger(rows[0] // height, 1), larger(columns[0] // width, 1)
    fields: Fields = {
        "operands": [(view.slot, offset) for view, offset in zip(views, offsets, strict=True)],
        "rows": {"extent": rows[0], "block": height, "blocks": down, "stride": rows[1:]},
        "columns": {"extent": columns[0], "block": width, "blocks": across, "stride": columns[1:]},
    }
    if not loops:
        return fields, down * across
    fields |= {"loops": [loop(axis) for axis in reversed(loops)], "depth": len(loops)}
    return fields, down * across * prod([axis[0] for axis in loops])


def share(threads: int, loops: Sequence[Axis], rows: int, columns: int, unit: int) -> Block:
    """The largest block that still gives each thread several tasks. Columns go in `unit`s."""
    if threads == 1:
        return rows, columns
    pieces = ceil_div(threads * TASKS_PER_THREAD, typical(prod(axis[0] for axis in loops)))
    if typical(rows) >= pieces:
        return larger(rows // pieces, 1), columns
    return 1, round_up(larger(1, columns // ceil_div(pieces, typical(rows))), unit)


def beyond_caches(target: Target, total: int) -> bool:
    """Whether a copy of this many bytes finds little in the last cache, which others use too."""
    return typical(total) >= min(target.caches.l3, target.costs.largest_shared_cache) // 4


def nearness(axis: Axis) -> int:
    """The shorter stride of a copy's axis. Near axes go innermost, to finish lines on both sides."""
    target, source = abs(typical(axis[1])), abs(typical(axis[2]))
    return min(target, source or target)
