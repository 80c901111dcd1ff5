"""Softmax along rows. It has an elementwise kernel's signature and tiles."""

from collections.abc import Iterator

from ..elementwise import map_variants
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield from map_variants("softmax", "f32", "", isa, (4, 0, 4), wide)
