"""The variants of the families that work on whole lines: see templates/lines.j2."""

from collections.abc import Iterator

from .isa import Isa
from .tables import Tiles
from .variant import Variant

CHAINS = Tiles(defaults=(4,))
ALL_CHAINS = (1, 2, 3, 4, 6, 8)
SHORT_ROW = 100  # in vectors. Several shorter rows fit L1, and their sums need no doubles.


def line_variants(
    family: str, strategy: str, isa: Isa, wide: bool, chains: Tiles[int] = CHAINS, rows: int = 1,
    template: str = "",
) -> Iterator[Variant]:  # fmt: skip
    """A strategy that ends in "columns" takes those as its lines, and any other rows."""
    lanes = isa.lanes(4)
    context = {"in_columns": strategy.endswith("columns"), "short_row": SHORT_ROW * min(lanes, 8)}
    for count, default in chains.listed(ALL_CHAINS * wide):
        tile = rows, count * lanes
        yield Variant(family, "f32", tile, isa, "lines", 4, strategy, template, context, default)
