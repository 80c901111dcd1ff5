"""The element types that the product families share."""

from collections.abc import Iterator
from typing import NamedTuple

from .isa import Isa, isas
from .variant import Variant


class Arithmetic(NamedTuple):
    type: str
    vector: str  # the vocabulary's type for the sums
    sum_size: int
    b_size: int  # the bytes that one column of B holds for one step of K
    isa: Isa

    @property
    def lanes(self) -> int:
        return self.isa.lanes(self.sum_size)

    @property
    def factor_registers(self) -> int:
        return self.isa.dot_registers if self.vector == "vi" else 1

    @property
    def spare_registers(self) -> int:
        """For a product that is not fused with its sum, and the mask that widens bytes."""
        return 2 * (self.factor_registers - 1) or int(not self.isa.fuses and self.vector != "vi")

    def variant(self, family: str, tile: tuple[int, int]) -> Variant:
        centred = self.vector == "vi" and self.isa.centres_dot
        size = 1 if self.vector == "vi" else self.b_size
        return Variant(
            family, self.type, tile, self.isa, "gemm", size, "centred" if centred else "",
            context={"vector": self.vector, "sum_size": self.sum_size, "b_size": self.b_size},
        )  # fmt: skip


def arithmetics() -> Iterator[Arithmetic]:
    """In "f16", only B is half precision."""
    for type in (("f32", "vf", 4, 4), ("f16", "vf", 4, 2), ("f64", "vd", 8, 8)):
        yield from (Arithmetic(*type, isa) for isa in isas())
    yield from (Arithmetic("u8s8", "vi", 4, 4, isa) for isa in isas("dot"))
