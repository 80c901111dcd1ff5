"""From float32 to 8 bits and back. The strategy is the result's type."""

from collections.abc import Iterator

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield from map_variants("quantise", "f32", "x8", isa, (4, 0, 1), wide)
        yield from map_variants("quantise", "x8", "f32", isa, (1, 0, 4), wide)
