"""Float functions of one operand. The strategy is the function."""

from collections.abc import Iterator
from itertools import product

from ..activations import ACTIVATIONS
from ..elementwise import map_variants
from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

# The vectors that a step interleaves: the longer a function's chain of dependent steps, the more.
INTERLEAVED = {
    name: Tiles(defaults=vectors)
    for names, vectors in {
        "gelu gelutanh silu tanh": (1, 4),
        "sigmoid": (1, 4, 2, 3),  # tuning files may name any of these
        "erf exp log mish swish": (4,),
        "abs ceil celu cos cube elu floor leakyrelu neg reciprocal root round shrink sign": (2,),
        "sin softplus softsign sqrt square thresholdedrelu": (2,),
    }.items()
    for name in names.split()
}
# Models seldom use these, so each has one scalar kernel, which calls libm in doubles.
PLAIN = (
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erfc", "expm1", "log1p", "sinh", "tan",
)  # fmt: skip


def variants(wide: bool) -> Iterator[Variant]:
    for function, isa in product(
        sorted({*ACTIVATIONS, *INTERLEAVED, *PLAIN, "hardsigmoid"}), isas()
    ):
        tiles = INTERLEAVED.get(function)
        found = list(map_variants("activation", "f32", function, isa, (4, 0, 4), wide, tiles))
        if function in PLAIN:
            yield from found[: not isa.is_vector]
        else:
            yield from found[: len(tiles.defaults)] if tiles and not isa.is_vector else found
