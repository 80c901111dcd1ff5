"""From float32 to runs of int8 with a scale each. The strategy is the weights that they will meet."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa, weights, run in product(isas(), ("q4", "q8"), (32, 16)):
        yield Variant("rounding", "f32", (1, run), isa, "map", 4, weights)
