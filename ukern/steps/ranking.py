"""Plans the search for the greatest or least elements along an axis."""

from math import prod

from ..core.builder import Builder
from ..core.program import Job, Step, Work
from ..core.views import View, merge_axes
from .blocks import loop

NS_PER_ELEMENT, NS_PER_POSITION = 1.5, 40


def rank(b: Builder, x: View, positions: View, axis: int, least: bool) -> None:
    """`positions` is int64, and shaped like `x` but for the axis. See runtime/drivers/ranking.h."""
    length, wanted = x.shape[axis], positions.shape[axis]
    loops, offsets = merge_axes([view.sliced(axis, 0, 1) for view in (positions, x)])
    lines = prod(each[0] for each in loops)
    fields = {
        "output": (positions.slot, offsets[0]), "input": (x.slot, offsets[1]),
        "line": loop((length, positions.strides[axis], x.strides[axis])),
        "loops": [loop(each) for each in reversed(loops)], "depth": len(loops), "wanted": wanted,
        "size": x.dtype.itemsize, "is_float": x.dtype.kind == "f", "is_signed": x.dtype.kind == "i",
        "least": least,
    }  # fmt: skip
    b.need_scratch(16 * wanted)
    threads = b.threads_for("ranking", lines * (length * NS_PER_ELEMENT + wanted * NS_PER_POSITION))
    work = Work(x.nbytes + positions.nbytes)
    b.add(Step("ranking", Job("ranking", fields), lines, threads, (), work))
