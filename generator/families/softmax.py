"""Softmax and its logarithm, along rows or columns."""

from collections.abc import Iterator

from ..isa import isas
from ..lines import line_variants
from ..tables import Tiles
from ..variant import Variant

ROW_CHAINS = {"vector": Tiles((4,), candidates=(1, 2, 3)), "scalar": Tiles((2,), candidates=(1,))}


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        chains = ROW_CHAINS["vector" if isa.is_vector else "scalar"]
        yield from line_variants("softmax", "", isa, wide, chains)
        yield from line_variants("softmax", "columns", isa, wide)
        for strategy in "log", "logcolumns":
            yield from line_variants("softmax", strategy, isa, wide, Tiles(defaults=(2,)))
