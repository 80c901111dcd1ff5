"""Pooling. A tile is the channels of one pixel that go through a window together."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..tables import Tiles, require_registers
from ..variant import Variant

VECTORS = {"vector": Tiles(defaults=(4, 1, 2, 8)), "scalar": Tiles(defaults=(4,))}


def variants(wide: bool) -> Iterator[Variant]:
    for type, strategy, isa in product(("f32", "u8"), ("max", "average"), isas()):
        size = 4 if type == "f32" else 1
        lanes = isa.lanes(size if strategy == "max" else 4)
        for vectors, default in VECTORS["vector" if isa.is_vector else "scalar"].listed():
            require_registers(vectors + 2, "pool", vectors, isa)
            tile = 1, vectors * lanes
            yield Variant("pool", type, tile, isa, "window", size, strategy, default=default)
