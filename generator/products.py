"""A format on an ISA: what the product families share."""

from collections.abc import Iterator
from typing import NamedTuple

from .formats import FORMATS, Format
from .isa import Isa, isas
from .tiles import Tile
from .variant import Variant


class Arithmetic(NamedTuple):
    format: Format
    isa: Isa

    @property
    def lanes(self) -> int:
        return self.isa.lanes(self.format.sum_size)

    @property
    def operand_registers(self) -> int:
        return self.isa.dot_registers if self.format.is_integer else 1

    @property
    def spare_registers(self) -> int:
        """For a multiply that is not fused with its add, and for the mask that widens bytes."""
        if self.format.is_integer:
            return 2 * (self.operand_registers - 1)
        return int(not self.isa.has("fma"))

    def tiles_up_to(self, mr: int, nr: int) -> list[Tile]:
        """One of each height, with its vectors along the rows."""
        size = self.lanes * self.format.sum_size
        return [Tile(height, nr // self.lanes, size) for height in range(1, mr + 1)]

    def variant(self, family: str, tile: tuple[int, int]) -> Variant:
        format = self.format
        strategy = "centred" if format.is_integer and self.isa.has("centred_dot") else ""
        context = {
            "format": format, "lanes": self.lanes,
            "operand_registers": self.operand_registers, "tiles_up_to": self.tiles_up_to,
        }  # fmt: skip
        size = format.bits // 8
        return Variant(family, format.name, tile, self.isa, "gemm", size, strategy, context=context)


def arithmetics() -> Iterator[Arithmetic]:
    for format in FORMATS:
        yield from (
            Arithmetic(format, isa) for isa in (isas("dot") if format.is_integer else isas())
        )
