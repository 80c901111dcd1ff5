"""Float functions of one operand. The strategy is the function."""

from collections.abc import Iterator
from itertools import product

from ..activations import ACTIVATIONS
from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant

UNFUSED = ("hardsigmoid", "sigmoid")  # no epilogue applies these


def variants(wide: bool) -> Iterator[Variant]:
    for function, isa in product(sorted({*ACTIVATIONS, *UNFUSED}), isas()):
        yield from map_variants("activation", "f32", function, isa, (4, 0, 4), wide)
