"""Quantised add. The strategy is the precision of the sum, which the scales decide."""

from collections.abc import Iterator
from itertools import product

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for type, strategy in product(("u8", "s8"), ("fixed", "split", "double")):
        for isa in isas("dot") if strategy == "split" else isas():
            # VNNI changes no code, but tuning files name those variants.
            if not isa.adds or isa.name == "avx512vnni":
                yield from map_variants("qadd", type, strategy, isa, (1, 1, 1), wide)
