"""Byte shuffles among a few vectors: channels to planes and back, mirrors, channel swaps."""

from collections.abc import Iterator

from ..isa import isas
from ..variant import Variant

MOST_VECTORS = 8  # the work per byte grows with the count; past this a transpose tile wins


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas("permute"):
        # Gathering four lanes costs more than a 16-byte shuffle saves over a narrower ISA.
        if isa.is_vector and isa.vector_bytes <= 2 * isa.shuffle_bytes:
            for vectors in range(1, MOST_VECTORS + 1):
                yield Variant("shuffle", "x8", (vectors, isa.shuffle_bytes), isa, "shuffle", 1)
