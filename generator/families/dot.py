"""Dot-product kernels. A tile is rows of A by columns of B, with one vector for each pair."""

from collections.abc import Iterator

from ..formats import BF16X2
from ..products import arithmetics
from ..tables import Tiles, require, require_registers
from ..variant import Variant

TILES = {
    "32 registers": Tiles(defaults=((1, 8), (2, 8), (5, 4), (8, 1))),
    "16 registers": Tiles(defaults=((1, 8), (2, 4), (3, 4), (4, 1))),
    "32 registers widening": Tiles(defaults=((1, 8), (2, 8), (4, 4), (8, 1)), candidates=((5, 4),)),
    "16 registers widening": Tiles(defaults=((1, 8), (2, 4), (4, 1)), candidates=((3, 4),)),
    "16 registers converting": Tiles(
        defaults=((1, 4), (4, 1)), candidates=((1, 8), (2, 4), (3, 4))
    ),
    "16 registers jit": Tiles(defaults=((1, 4), (2, 4), (4, 1))),
    "16 registers jit widening": Tiles(defaults=((1, 4), (2, 4), (4, 1))),
    "scalar": Tiles(defaults=((2, 4),)),
}
ALL_TILES = [(rows, columns) for columns in (1, 4, 8) for rows in range(1, 9)]


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics(matrices=False):
        if math.format == BF16X2:  # it is for panels alone
            continue
        isa, free = math.isa, math.isa.registers - math.spare_registers
        more = [(m, n) for m, n in ALL_TILES if m * n + (m + 1) * math.operand_registers <= free]
        for (rows, columns), default in math.row(TILES).listed(more * wide):
            reason = "it stores four sums at a time, so it has one column or a multiple of four"
            require(columns == 1 or columns % 4 == 0, "dot", (rows, columns), isa, reason)
            require_registers(rows * columns + 2, "dot", (rows, columns), isa)
            yield math.variant("dot", (rows, columns), default)
