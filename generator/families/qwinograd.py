"""Winograd's F(side × side, 3 × 3) in integers, for ISAs that multiply pairs of int16.

A variant's tile is Winograd's tiles by two vectors of output channels. The polynomials are evaluated at
0, ±1, infinity and, for a side of 4, ±2. ukern/steps/convolutions/qwinograd.py transforms the filter.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..isa import isas
from ..variant import Variant


class Transforms(NamedTuple):
    forth: dict[str, str]  # from the pixels x0, x1... of a line to its points y0, y1...
    back: dict[str, str]  # from the sums of points to the results, times odd << shift
    odd: int
    shift: int


BY_SIDE = {
    2: Transforms(
        {"y0": "vi_sub#(x0, x2)", "y1": "vi_add#(x1, x2)", "y2": "vi_sub#(x2, x1)", "y3": "vi_sub#(x3, x1)"},
        {"y0": "vi_add#(vi_add#(x1, x2), x0)", "y1": "vi_add#(vi_sub#(x1, x2), x3)"},
        odd=1, shift=2,
    ),
    4: Transforms(
        {
            "even1": "vi_sub#(x4, vi_shl#(x2, 2))", "odd1": "vi_sub#(x3, vi_shl#(x1, 2))",
            "even2": "vi_sub#(x4, x2)", "odd2": "vi_shl#(vi_sub#(x3, x1), 1)",
            "y0": "vi_add#(even2, vi_shl#(vi_sub#(x0, x2), 2))",
            "y1": "vi_add#(even1, odd1)", "y2": "vi_sub#(even1, odd1)",
            "y3": "vi_add#(even2, odd2)", "y4": "vi_sub#(even2, odd2)",
            "y5": "vi_sub#(vi_sub#(x5, x3), vi_add#(odd2, odd2))",
        },
        {
            "even1": "vi_add#(x1, x2)", "odd1": "vi_sub#(x1, x2)",
            "even2": "vi_add#(x3, x4)", "odd2": "vi_shl#(vi_sub#(x3, x4), 1)",
            "y0": "vi_add#(vi_add#(even1, even2), x0)", "y1": "vi_add#(odd1, odd2)",
            "y2": "vi_add#(even1, vi_shl#(even2, 2))",
            "y3": "vi_add#(odd1, vi_shl#(vi_add#(odd2, x5), 2))",
        },
        odd=9, shift=6,
    ),
}  # fmt: skip


def variants(wide: bool) -> Iterator[Variant]:
    for isa in (isa for isa in isas() if isa.has("halves_dot")):
        tile = 4 if isa.has("jit") else 6, 2 * isa.lanes(4)
        for side, t in BY_SIDE.items():
            context = {"side": side, "inverse": pow(t.odd, -1, 2**32), **t._asdict()}
            yield Variant("qwinograd", "u8", tile, isa, "window", 1, f"side{side}", "", context)
