"""Products with block weights. A tile is rows by columns, and serves any lower number of rows too."""

from collections.abc import Iterator

from ..formats import BLOCKWISE, Format
from ..isa import Isa, isas
from ..tables import Tiles, require, require_registers
from ..variant import Variant

# Rows by vectors, which must make part of a panel of 16 columns, or two. Planners take the first.
TILES = {
    "16 registers": Tiles(defaults=((5, 2),), candidates=((2, 4),)),
    "16 registers nibbles": Tiles(defaults=((6, 2),), candidates=((4, 2), (2, 4))),
    "16 registers widening": Tiles(defaults=((4, 2),)),
    "32 registers": Tiles(defaults=((8, 2),)),
    "32 registers by lane": Tiles(defaults=((4, 4),)),
    "32 registers widening": Tiles(defaults=((6, 2),)),
    "scalar": Tiles(defaults=((2, 2),)),
}


def _kind(format: Format, isa: Isa) -> str:
    if not isa.is_vector:
        return "scalar"
    extra = " by lane" if isa.has("by_lane") else ""
    if format.left == "int8" and format.bits == 4 and isa.registers == 16:
        extra = " nibbles"
    elif format.left == "int8" and not isa.has("dot"):
        extra = " widening"
    return f"{isa.registers} registers{extra}"


def variants(wide: bool) -> Iterator[Variant]:
    for format in BLOCKWISE:
        # Matrix instructions would need the codes in another order, so their ISA takes the one below it.
        for isa in isas("dot") if format.left == "int8" else isas():
            if isa.has("matrix_dot"):
                continue
            for (rows, vectors), default in TILES[_kind(format, isa)].listed(()):
                tile = rows, vectors * isa.lanes(4)
                require(32 % tile[1] == 0, "blockwise", tile, isa, "its columns must divide 32")
                require_registers((rows + 1) * vectors + 2, "blockwise", tile, isa)
                yield Variant(
                    "blockwise", format.name, tile, isa, "blockwise", 1,
                    context={"format": format}, default=default,
                )  # fmt: skip
