"""Byte shuffles among a few vectors: channels to planes and back, mirrors, channel swaps."""

from collections.abc import Iterator

from ..isa import isas
from ..tables import Tiles, require_registers
from ..variant import Variant

# The work per byte grows with the count of vectors; past these a transpose tile wins.
VECTORS = Tiles(defaults=(1, 2, 3, 4, 5, 6, 7, 8))


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas("permute"):
        # Gathering four lanes costs more than a 16-byte shuffle saves over a narrower ISA.
        if isa.is_vector and isa.vector_bytes <= 2 * isa.shuffle_bytes:
            for vectors, default in VECTORS.listed():
                require_registers(vectors + 2, "shuffle", vectors, isa)
                tile = vectors, isa.shuffle_bytes
                yield Variant("shuffle", "x8", tile, isa, "shuffle", 1, default=default)
