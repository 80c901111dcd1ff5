"""A format on an ISA: what the product families share."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .formats import BF16, BF16X2, FORMATS, Format
from .isa import ISAS, Isa, isas
from .tables import T, Tiles
from .tiles import Tile
from .variant import Variant

SPANS = {1: 12, 2: 4, 3: 4}  # by rows: the vectors that a tile of so few may span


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
        """For a multiply that is not fused with its add, and for the mask that widens bytes or bfloat16."""
        if self.format.is_integer:
            return 2 * (self.operand_registers - 1)
        shuffles = self.format == BF16 and self.isa.is_vector and self.isa.registers == 16
        return int(not self.isa.has("fma")) + (shuffles or self.format == BF16X2)

    def tiles_up_to(self, mr: int, nr: int) -> list[Tile]:
        """One of each height, with its vectors along the rows."""
        size = self.lanes * self.format.sum_size
        return [Tile(height, nr // self.lanes, size) for height in range(1, mr + 1)]

    def spanning(self, mr: int, nr: int) -> list[Tile]:
        """Tiles of up to three rows across several panels. Within one panel, so few sums would not hide
        a multiply-add's latency; an ISA with masks has wide enough panels."""
        vectors, size = nr // self.lanes, self.lanes * self.format.sum_size
        if not self.isa.is_vector or self.isa.has("masks") or self.format.is_integer:
            return []
        tallest = min(mr, 3 - self.spare_registers)  # three rows take every register
        fitting = ((n, v) for n, v in SPANS.items() if n <= tallest and v >= 2 * vectors > 2)
        return [Tile(height, vectors, size, most // vectors) for height, most in fitting]

    def widened(self, nr: int) -> list[Tile]:
        """Tiles whose rows of A are widened to int16 beforehand, tallest last. Those that are two vectors
        wide then hold more rows, and few registers leave the most to gain."""
        isa, size = self.isa, self.isa.vector_bytes
        widens = self.format.is_integer and isa.has("halves_dot") and not isa.has("dot")
        if not widens or isa.registers > 16 or nr != 2 * self.lanes:
            return []
        tallest = 4 if isa.has("jit") else 6
        return [Tile(height, 2, size, widened=True) for height in range(tallest // 2, tallest + 1)]

    def prefetches(self, tile: Tile) -> bool:
        """Whether it fetches a part of the next panel. A flat tile of whole lines waits for its own loads."""
        return tile.panels == 1 and (self.isa.vector_bytes < 64 or tile.height > 4)

    @property
    def by_lane(self) -> bool:
        return self.isa.has("by_lane") and self.operand_registers == 1

    def method_of(self, tile: Tile) -> tuple[str, int]:
        """How a GEMM tile multiplies, and how many steps of K it then takes at once."""
        if self.format.is_integer and self.isa.has("matrix_dot"):
            pairs, vectors = len(tile.pairs), len(tile.columns)
            # For two steps: the multiplies, the zips of B and those of A, against two dots for each sum.
            gains = 2 * pairs * vectors + 2 * vectors + pairs < 2 * len(tile.sums)
            fits = 2 * pairs * vectors + pairs + 3 <= self.isa.registers
            if gains and fits and vectors > 1:  # a single vector's gain is lost to latency
                return "matrix", 2
        if self.by_lane and len(tile.sums) + tile.height + 1 <= self.isa.registers:
            return "lane", self.lanes
        return "broadcast", 1

    @property
    def kind(self) -> str:
        """Names the row of a table of tiles: the registers, and what else a multiply-add takes."""
        if not self.isa.is_vector:
            return "scalar"
        if self.isa.has("jit"):
            return f"{self.isa.registers} registers jit{' widening' * self.format.is_integer}"
        if self.by_lane:
            in_pairs = self.format.is_integer and self.isa.has("matrix_dot")
            return f"{self.isa.registers} registers by {'matrix' if in_pairs else 'lane'}"
        if self.format.right == "float16" and not self.isa.has("fma"):
            return f"{self.isa.registers} registers converting"  # in software, with six constants
        if self.format == BF16 and self.isa.has("fma") and self.spare_registers:
            return f"{self.isa.registers} registers shuffling"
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
            "spanning": self.spanning, "widened": self.widened, "method_of": self.method_of,
            "prefetches": self.prefetches,
        }  # fmt: skip
        size = format.bits // 8
        return Variant(
            family, format.name, tile, self.isa, "gemm", size, strategy, "", context, default
        )


def _isas_of(format: Format) -> list[Isa]:
    if format.is_paired:
        return [isa for isa in ISAS if isa.has("pair_dot")]
    return isas("dot") if format.is_integer else isas()


def arithmetics(matrices: bool = True) -> Iterator[Arithmetic]:
    """Without `matrices`, leaves out an ISA that adds those: a family that cannot use them does
    better with the centred dot product below it, which takes int8 weights as they lie."""
    for format in (format for format in FORMATS if not format.scale_block):
        for isa in _isas_of(format):
            if matrices or not isa.has("matrix_dot"):
                yield Arithmetic(format, isa)
