"""Layer, RMS, instance and group normalisation, along rows or columns."""

from collections.abc import Iterator

from ..isa import isas
from ..lines import line_variants
from ..variant import Variant

LARGEST_GROUP = 512  # of columns. It is the tile's rows.


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        yield from line_variants("norm", "", isa, wide)
        yield from line_variants("norm", "columns", isa, wide)
        yield from line_variants(
            "norm", "groupedcolumns", isa, wide, rows=LARGEST_GROUP, template="norm_groups"
        )
