"""Strided copies of elements of any size."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

# Rows of short elements, and vectors of a long one. Planners take the second.
TILES = Tiles(defaults=((2, 1), (4, 2), (8, 4), (12, 3)))


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        for (rows, vectors), default in TILES.listed(product((4, 8, 16), (2, 4)) if wide else ()):
            tile = rows, vectors * isa.vector_bytes
            yield Variant("copy", "x8", tile, isa, "copy", 1, default=default)
