"""Float functions of one operand. The strategy is the function."""

from collections.abc import Iterator
from itertools import product

from ..activations import ACTIVATIONS
from ..elementwise import map_variants
from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

UNFUSED = ("hardsigmoid",)  # no epilogue applies these
# Those of templates/exponentials.j2, and the vectors that their step interleaves.
INTERLEAVED = dict.fromkeys(("gelu", "gelutanh", "silu", "tanh"), Tiles(defaults=(1, 4))) | {
    "sigmoid": Tiles(defaults=(1, 4, 2, 3))  # tuning files may name any of these
}


def variants(wide: bool) -> Iterator[Variant]:
    for function, isa in product(sorted({*ACTIVATIONS, *UNFUSED}), isas()):
        tiles = INTERLEAVED.get(function)
        yield from map_variants("activation", "f32", function, isa, (4, 0, 4), wide, tiles)
