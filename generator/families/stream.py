"""8-bit products of few rows with a row-major B. A tile is rows by one vector of bytes."""

from collections.abc import Iterator

from ..products import arithmetics
from ..tables import Tiles, require_registers
from ..variant import Variant

# Rows. Each takes four sums and an operand; B's rows, as they are interleaved, about six more.
# Planners take the last default.
TILES = {
    "32 registers": Tiles(defaults=(2, 3, 4, 5)),
    "32 registers widening": Tiles(defaults=(1, 2, 3), candidates=(4,)),
    "16 registers": Tiles(defaults=(1, 2)),
}


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics(matrices=False):
        if math.format.is_integer and math.isa.is_vector:
            table = math.row(TILES)
            for rows, default in table.listed(range(1, max(table.defaults) * wide)):
                require_registers(4 * rows + 4, "stream", rows, math.isa)
                yield math.variant("stream", (rows, math.isa.vector_bytes), default)
