"""Resizing along one axis. A tile is the channels of one pixel that take their taps together."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..tables import Tiles, require_registers
from ..variant import Variant

VECTORS = Tiles(defaults=(4,))  # in fours, which narrow to one vector of bytes
# Type, strategy and element size. 8-bit pixels are float32 between the two axes.
KINDS = ("x8", "nearest", 1), ("f32", "blend", 4), ("u8", "widen", 1), ("u8", "narrow", 1)


def variants(wide: bool) -> Iterator[Variant]:
    for (type, strategy, size), isa in product(KINDS, isas()):
        template, lanes = ("resize_nearest", 1) if type == "x8" else ("resize", 4)
        for vectors, default in VECTORS.listed():
            require_registers(vectors + 4, "resize", vectors, isa)
            tile = 1, vectors * isa.lanes(lanes)
            yield Variant(
                "resize", type, tile, isa, "resize", size, strategy, template, default=default
            )
