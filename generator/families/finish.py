"""The output stages of 8-bit products. A tile is how many rows share one load of the columns' terms."""

from collections.abc import Iterator

from ..isa import isas
from ..variant import Variant

RESULTS = (("s32", 4, ""), ("f32", 4, ""), ("u8", 1, ""), ("u8", 1, "fixed"))
ROWS = (16, 4, 8, 64)


def variants(wide: bool) -> Iterator[Variant]:
    for type, size, strategy in RESULTS:
        for isa in isas():
            for rows in ROWS if isa.is_vector else ROWS[:1]:
                yield Variant(
                    "finish", type, (rows, isa.vector_bytes), isa, "finish", size, strategy
                )
