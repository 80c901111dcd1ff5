"""Conversions among the float types. The strategy is the result's type."""

from collections.abc import Iterator
from itertools import permutations

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant

SIZES = {"f16": 2, "f32": 4, "f64": 8, "bf16": 2}
PAIRS = (*permutations(("f16", "f32", "f64"), 2), ("bf16", "f32"), ("bf16", "f64"), ("f32", "bf16"))


def variants(wide: bool) -> Iterator[Variant]:
    for source, target in PAIRS:
        sizes = SIZES[source], 0, SIZES[target]
        for isa in isas("pair_dot") if target == "bf16" else isas():
            yield from map_variants("convert", source, target, isa, sizes, wide)
