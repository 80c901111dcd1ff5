"""Conversions among the float types. The strategy is the result's type."""

from collections.abc import Iterator
from itertools import permutations, product

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant

SIZES = {"f16": 2, "f32": 4, "f64": 8}


def variants(wide: bool) -> Iterator[Variant]:
    for (source, target), isa in product(permutations(SIZES, 2), isas()):
        sizes = SIZES[source], 0, SIZES[target]
        yield from map_variants("convert", source, target, isa, sizes, wide)
