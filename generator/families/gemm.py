"""Outer-product kernels. A tile is rows by columns, and serves any lower number of rows too."""

from collections.abc import Iterator

from ..products import arithmetics
from ..variant import Variant

# By the vectors in a row: the most rows. More gain nothing, and each takes an address register.
MOST_ROWS = {1: 8, 2: 10, 3: 8, 4: 6}
MOST_ROWS_ON_16_REGISTERS = {1: 8, 2: 6, 3: 4, 4: 2}
SCALAR_TILES = ((4, 2), (2, 4))


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics():
        if not math.isa.is_vector:
            yield from (math.variant("gemm", tile) for tile in SCALAR_TILES)
            continue
        table = MOST_ROWS if math.isa.registers > 16 else MOST_ROWS_ON_16_REGISTERS
        for vectors, most in table.items():
            taken = (vectors + 1) * math.operand_registers + math.spare_registers
            fit = max(1, min(14, (math.isa.registers - taken) // vectors))
            for rows in range(max(1, fit // 2), fit + 1) if wide else (min(most, fit),):
                yield math.variant("gemm", (rows, vectors * math.lanes))
