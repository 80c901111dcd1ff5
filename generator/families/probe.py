"""Loops that measure the machine's limits. They compute nothing, so they are not variants to test."""

from collections.abc import Iterator

from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas("dot"):
        tile = (isa.registers * 3 // 4, isa.vector_bytes)
        yield Variant("probe", "u8s8", tile, isa, "probe", 1)
        if isa.extension is None:
            yield Variant("probe", "f32", (tile[0], isa.lanes(4)), isa, "probe", 4)
            yield Variant("probe", "f64", (tile[0], isa.lanes(8)), isa, "probe", 8)
            yield Variant("probe", "x8", (4, isa.vector_bytes), isa, "probe", 1)
