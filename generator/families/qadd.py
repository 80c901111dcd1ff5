"""Quantised add. The strategy is the precision of the sum, which the scales decide."""

from collections.abc import Iterator
from itertools import product

from ..elementwise import map_variants
from ..isa import ISAS
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for type, strategy in product(("u8", "s8"), ("fixed", "split", "double")):
        for isa in ISAS:
            if not isa.adds or f"qadd/{strategy}" in isa.repeats:
                yield from map_variants("qadd", type, strategy, isa, (1, 1, 1), wide)
