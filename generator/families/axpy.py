"""Float products of one row with a row-major B. A tile is the rows of B that one pass adds, by columns."""

from collections.abc import Iterator

from ..products import arithmetics
from ..tables import Tiles, require_registers
from ..variant import Variant

TILES = Tiles(defaults=((8, 4),), candidates=((4, 4), (12, 2)))  # rows by vectors


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics():
        if math.isa.is_vector and math.format.group == 1:
            for (rows, vectors), default in TILES.listed(((6, 4), (8, 2), (10, 4)) * wide):
                require_registers(rows + vectors + 2, "axpy", (rows, vectors), math.isa)
                yield math.variant("axpy", (rows, vectors * math.lanes), default)
