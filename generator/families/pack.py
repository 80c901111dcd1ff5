"""Kernels that lay out a block of a product's operand. A tile is rows by bytes."""

from collections.abc import Iterator

from ..formats import U8S8
from ..isa import isas
from ..variant import Variant

# By strategy: rows and vectors. The first tile alone is built for the scalar ISA.
TILES = {
    "panels": ((4, 1), (1, 1), (2, 1), (8, 1)),
    "groups": ((16, 1), (8, 1), (32, 1), (64, 1)),
    "rows": ((4, 2), (4, 1), (4, 4), (8, 1)),
}


def variants(wide: bool) -> Iterator[Variant]:
    for strategy, tiles in TILES.items():
        for isa in isas() if strategy == "panels" else isas("dot"):
            for rows, vectors in tiles if isa.is_vector else tiles[:1]:
                tile = rows, vectors * isa.vector_bytes
                template, context = f"pack_{strategy}", {"format": U8S8}
                yield Variant("pack", "x8", tile, isa, "pack", 1, strategy, template, context)
