"""Float functions of two operands, other than arithmetic. The strategy is the function."""

from collections.abc import Iterator
from itertools import product

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for function, isa in product(("pow", "prelu"), isas()):
        found = map_variants("bivariate", "f32", function, isa, (4, 4, 4), False)
        yield from list(found)[: 1 if function == "pow" else 2]
