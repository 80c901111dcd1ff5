"""Rotary position embedding."""

from collections.abc import Iterator

from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield Variant("rotary", "f32", (1, isa.lanes(4)), isa, "lines", 4)
