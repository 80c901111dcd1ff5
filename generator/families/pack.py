"""Kernels that lay out a block of a product's operand. A tile is rows by bytes."""

from collections.abc import Iterator

from ..formats import U8S8
from ..isa import ISAS, Isa, isas
from ..tables import Tiles, require
from ..variant import Variant

# By strategy: rows and vectors. Planners take the first, which alone is built for the scalar ISA.
TILES = {
    "panels": Tiles(defaults=((4, 1), (1, 1), (2, 1), (8, 1))),
    "groups": Tiles(defaults=((16, 1), (8, 1), (32, 1), (64, 1))),
    "pairs": Tiles(defaults=((2, 1),)),
    "rows": Tiles(defaults=((4, 2), (4, 1), (4, 4), (8, 1))),
}


def _obstacle(strategy: str, rows: int, vectors: int) -> str:
    if strategy == "rows":
        return "" if rows in (4, 8) else "it stores the sums of four or eight rows"
    if strategy == "pairs" and rows != 2:
        return "it takes one pair of rows at a time"
    if strategy == "groups" and rows % U8S8.group:
        return "it takes rows in whole groups of K"
    return "" if vectors == 1 else "it moves one vector of a row at a time"


def _isas(strategy: str) -> list[Isa]:
    if strategy == "pairs":
        return [isa for isa in ISAS if isa.has("pair_dot")]
    return isas() if strategy == "panels" else isas("dot")


def variants(wide: bool) -> Iterator[Variant]:
    for strategy, tiles in TILES.items():
        for isa in _isas(strategy):
            for (rows, vectors), default in list(tiles.listed())[: None if isa.is_vector else 1]:
                reason = _obstacle(strategy, rows, vectors)
                require(not reason, strategy, (rows, vectors), isa, reason)
                tile = rows, vectors * isa.vector_bytes
                template, context = f"pack_{strategy}", {"format": U8S8}
                yield Variant(
                    "pack", "x8", tile, isa, "pack", 1, strategy, template, context, default
                )
