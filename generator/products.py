"""A format on an ISA: what the product families share."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .formats import FORMATS, Format
from .isa import Isa, isas
from .tables import T, Tiles
from .tiles import Tile
from .variant import Variant

SPANS = {1: 8, 2: 4}  # by rows: the vectors that a tile of so few may span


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

    def spanning(self, mr: int, nr: int) -> list[Tile]:
        """Tiles of a row or two across several panels. Within one panel, so few sums would not hide
        a multiply-add's latency; an ISA with masks has wide enough panels."""
        vectors, size = nr // self.lanes, self.lanes * self.format.sum_size
        if not self.isa.is_vector or self.isa.has("masks") or self.format.is_integer:
            return []
        fitting = ((n, most) for n, most in SPANS.items() if n <= mr and most >= 2 * vectors > 2)
        return [Tile(height, vectors, size, most // vectors) for height, most in fitting]

    @property
    def kind(self) -> str:
        """Names the row of a table of tiles: the registers, and what else a multiply-add takes."""
        if not self.isa.is_vector:
            return "scalar"
        extra = ("", " unfused", " widening")[self.spare_registers]
        return f"{self.isa.registers} registers{extra}"

    def row(self, table: Mapping[str, Tiles[T]]) -> Tiles[T]:
        """One for another kind of multiply-add stands in where a table makes no difference."""
        return table.get(self.kind) or table[f"{self.isa.registers} registers"]

    def variant(self, family: str, tile: tuple[int, int], default: bool = True) -> Variant:
        format = self.format
        strategy = "centred" if format.is_integer and self.isa.has("centred_dot") else ""
        context = {
            "format": format, "lanes": self.lanes,
            "operand_registers": self.operand_registers, "tiles_up_to": self.tiles_up_to,
            "spanning": self.spanning,
        }  # fmt: skip
        size = format.bits // 8
        return Variant(
            family, format.name, tile, self.isa, "gemm", size, strategy, "", context, default
        )


def arithmetics() -> Iterator[Arithmetic]:
    for format in FORMATS:
        yield from (
            Arithmetic(format, isa) for isa in (isas("dot") if format.is_integer else isas())
        )
