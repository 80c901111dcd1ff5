"""Comparisons of float32, to bool. The strategy is the relation."""

from collections.abc import Iterator
from itertools import product

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant
from .binary import COMPARISONS


def variants(wide: bool) -> Iterator[Variant]:
    for relation, isa in product(COMPARISONS, isas()):
        yield from map_variants("compare", "f32", relation, isa, (4, 4, 1), wide, unrolls=(1,))
