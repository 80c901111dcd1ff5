"""From block weights to float32, a panel at a time, for the products of many rows."""

from collections.abc import Iterator
from itertools import product

from ..formats import BLOCKWISE
from ..isa import isas
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for format, isa in product(BLOCKWISE, isas()):
        if format.left == "float32":
            yield Variant(
                "decode", format.name, (1, 16), isa, "blockwise", 1, context={"format": format}
            )
