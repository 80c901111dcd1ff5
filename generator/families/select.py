"""Keeps the elements that a mask picks, and fills in the rest. select.c.j2 has the contract."""

from collections.abc import Iterator

from ..elementwise import map_variants
from ..isa import isas
from ..plain import plain
from ..variant import Variant

FILL = "(uint64_t)(uint32_t)p.b_zero << 32 | (uint32_t)p.a_zero"


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield from map_variants("select", "u32", "", isa, (1, 4, 4), wide, unrolls=(2,))
    yield plain("select", "u64", "", ("bool", "u64", "u64"), f"(x != 0) == p.out_zero ? y : {FILL}")
