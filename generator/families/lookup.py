"""Any function of one byte, from a table."""

from collections.abc import Iterator

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas("permute"):
        yield from map_variants("lookup", "x8", "", isa, (1, 0, 1), wide)
