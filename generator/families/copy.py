"""Strided copies of elements of any size."""

from collections.abc import Iterator

from ..elementwise import unrolls
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        for unroll in unrolls(isa, wide):
            yield Variant("copy", "x8", (1, unroll * isa.vector_bytes), isa, "copy", 1)
