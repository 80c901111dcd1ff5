"""Quantised multiply, of uint8 or int8."""

from collections.abc import Iterator

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield from map_variants("qmul", "x8", "", isa, (1, 1, 1), wide)
