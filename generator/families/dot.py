"""Dot-product kernels. A tile is rows of A by columns of B, with one vector for each pair."""

from collections.abc import Iterator

from ..products import arithmetics
from ..variant import Variant

# Sums are folded in fours, along a row or down a single column.
TILES = {32: ((1, 8), (2, 8), (5, 4), (8, 1)), 16: ((1, 8), (2, 4), (3, 4), (4, 1))}
ALL_TILES = [(rows, columns) for columns in (1, 4, 8) for rows in range(1, 9)]
SCALAR_TILES = ((2, 4),)


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics():
        tiles = set(TILES[math.isa.registers] if math.isa.is_vector else SCALAR_TILES)
        if wide:
            free = math.isa.registers - math.spare_registers
            tiles |= {
                (m, n) for m, n in ALL_TILES if m * n + (m + 1) * math.operand_registers <= free
            }
        yield from (math.variant("dot", tile) for tile in sorted(tiles))
