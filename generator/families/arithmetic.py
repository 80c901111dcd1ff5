"""Float arithmetic with a clamp. The strategy is the operation."""

from collections.abc import Iterator
from itertools import product

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for operation, isa in product(("add", "sub", "mul", "div", "min", "max"), isas()):
        unrolls = (2,) if operation in ("min", "max") else ()
        yield from map_variants("arithmetic", "f32", operation, isa, (4, 4, 4), wide, None, unrolls)
