"""The output stages of 8-bit products. A tile is how many rows share one load of the columns' terms."""

from collections.abc import Iterator

from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

RESULTS = (("s32", 4, ""), ("f32", 4, ""), ("u8", 1, ""), ("u8", 1, "fixed"))
# Planners take the first.
ROWS = {"vector": Tiles(defaults=(16, 4, 8, 64)), "scalar": Tiles(defaults=(16,))}


def variants(wide: bool) -> Iterator[Variant]:
    for type, size, strategy in RESULTS:
        for isa in isas():
            for rows, default in ROWS["vector" if isa.is_vector else "scalar"].listed():
                tile = rows, isa.vector_bytes
                yield Variant("finish", type, tile, isa, "finish", size, strategy, default=default)
