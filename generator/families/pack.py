"""Kernels that lay out a block of a product's operand. A tile is rows by bytes."""

from collections.abc import Iterator

from ..formats import U8S8
from ..isa import isas
from ..tables import Tiles, require
from ..variant import Variant

# By strategy: rows and vectors. Planners take the first, which alone is built for the scalar ISA.
TILES = {
    "panels": Tiles(defaults=((4, 1), (1, 1), (2, 1), (8, 1))),
    "groups": Tiles(defaults=((16, 1), (8, 1), (32, 1), (64, 1))),
    "rows": Tiles(defaults=((4, 2), (4, 1), (4, 4), (8, 1))),
}


def variants(wide: bool) -> Iterator[Variant]:
    for strategy, tiles in TILES.items():
        for isa in isas() if strategy == "panels" else isas("dot"):
            for (rows, vectors), default in list(tiles.listed())[: None if isa.is_vector else 1]:
                one, whole = vectors == 1 or strategy == "rows", rows % U8S8.group == 0
                require(
                    one, strategy, (rows, vectors), isa, "it moves one vector of a row at a time"
                )
                reason = "it takes rows in whole groups of K"
                require(whole or strategy == "panels", strategy, (rows, vectors), isa, reason)
                tile = rows, vectors * isa.vector_bytes
                template, context = f"pack_{strategy}", {"format": U8S8}
                yield Variant(
                    "pack", "x8", tile, isa, "pack", 1, strategy, template, context, default
                )
