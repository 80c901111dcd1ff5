"""Strided copies of elements of any size."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..variant import Variant

TILES = ((2, 1), (4, 2), (8, 4), (12, 3))  # rows of short elements, vectors of a long one


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        tiles = dict.fromkeys([*TILES, *product((4, 8, 16), (2, 4))]) if wide else TILES
        for rows, vectors in tiles:
            yield Variant("copy", "x8", (rows, vectors * isa.vector_bytes), isa, "copy", 1)
