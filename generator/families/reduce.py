"""The common float reductions, along rows or columns."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..lines import line_variants
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for function, lines, isa in product(("sum", "squares", "max", "min"), ("", "columns"), isas()):
        yield from line_variants("reduce", function + lines, isa, wide)
