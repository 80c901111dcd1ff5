"""Rows of a table, picked by index: copied as they are, or widened from float16."""

from collections.abc import Iterator

from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

# One row at a time, and so many vectors of it. Planners take the first.
TILES = Tiles(defaults=((1, 4),))


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        for (rows, vectors), default in TILES.listed(((1, 2), (1, 8)) if wide else ()):
            for type, size, lanes in ("x8", 1, isa.vector_bytes), ("f16", 2, isa.lanes(4)):
                yield Variant(
                    "gather", type, (rows, vectors * lanes), isa, "map", size, default=default
                )
