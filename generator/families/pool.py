"""Pooling. A tile is the channels of one pixel that go through a window together."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for type, strategy, isa in product(("f32", "u8"), ("max", "average"), isas()):
        size = 4 if type == "f32" else 1
        lanes = isa.lanes(size if strategy == "max" else 4)
        for vectors in (4, 1, 2, 8) if isa.is_vector else (4,):
            yield Variant("pool", type, (1, vectors * lanes), isa, "window", size, strategy)
