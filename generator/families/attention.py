"""The running softmax between attention's two products. A tile is the scores in flight at once."""

from collections.abc import Iterator

from ..isa import isas
from ..tables import Tiles
from ..variant import Variant

CHAINS = Tiles(defaults=(4,))
ALL_CHAINS = (1, 2, 4, 8)  # each divides the 16 keys by which the driver skips


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        for chains, default in CHAINS.listed(ALL_CHAINS * wide):
            tile = 1, chains * isa.lanes(4)
            yield Variant("attention", "f32", tile, isa, "attention", 4, default=default)
