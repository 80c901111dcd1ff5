"""8-bit products of few rows with a row-major B. A tile is rows by one vector of bytes."""

from collections.abc import Iterator

from ..products import arithmetics
from ..variant import Variant


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics():
        if math.format.is_integer and math.isa.is_vector:
            # A row takes four sums and an operand; B's rows, as they are interleaved, about six more.
            fit = (math.isa.registers - 4 - math.spare_registers) // (4 + math.operand_registers)
            for rows in range(1 if wide else max(1, fit - 3), max(fit, 2) + 1):
                yield math.variant("stream", (rows, math.isa.vector_bytes))
