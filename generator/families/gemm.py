"""Outer-product kernels. A tile is rows by columns, and serves any lower number of rows too."""

from collections.abc import Iterator

from ..products import Arithmetic, arithmetics
from ..tables import Tiles, require_registers
from ..variant import Variant

# Rows by vectors. The first default is the main tile, and the others serve narrower or flatter shapes.
TILES = {
    "32 registers": Tiles(defaults=((6, 4), (8, 3), (8, 2), (8, 1)), candidates=((10, 2),)),
    "32 registers by lane": Tiles(((6, 4), (7, 3), (10, 2), (15, 1)), candidates=((8, 3), (8, 1))),
    "32 registers by matrix": Tiles(defaults=((6, 4), (8, 3), (10, 2), (8, 1))),
    "32 registers widening": Tiles(
        defaults=((7, 3), (5, 4), (8, 2), (8, 1)), candidates=((10, 2),)
    ),
    "16 registers": Tiles(defaults=((6, 2), (4, 3), (2, 4), (8, 1))),
    "16 registers unfused": Tiles(defaults=((6, 2), (3, 3), (2, 4), (8, 1))),
    # With (3, 3), GCC keeps the loop's counter on the stack.
    "16 registers shuffling": Tiles(defaults=((6, 2), (2, 4), (8, 1))),
    "16 registers converting": Tiles(defaults=((8, 1),), candidates=((6, 2), (3, 3), (2, 4))),
    "16 registers widening": Tiles(defaults=((4, 2), (2, 3), (1, 4), (8, 1))),
    # Every row's element of A takes a register too.
    "16 registers jit": Tiles(defaults=((4, 2), (2, 4), (6, 1))),
    "16 registers jit widening": Tiles(defaults=((4, 2), (1, 4), (6, 1))),
    "scalar": Tiles(defaults=((2, 4), (4, 2))),
}
MOST_ROWS = 14  # each takes an address register


def _registers(math: Arithmetic, rows: int, vectors: int) -> int:
    """The sums, a row of B, and one element of A. A single row holds no more than one vector of B."""
    held = vectors if rows > 1 else 1
    return rows * vectors + (held + 1) * math.operand_registers + math.spare_registers


def _all_tiles(math: Arithmetic) -> Iterator[tuple[int, int]]:
    """Of each width, the three tallest that fit."""
    for vectors in range(1, 7):
        heights = range(1, MOST_ROWS + 1)
        fitting = [n for n in heights if _registers(math, n, vectors) <= math.isa.registers]
        yield from ((rows, vectors) for rows in fitting[-3:])


def variants(wide: bool) -> Iterator[Variant]:
    for math in arithmetics():
        more = _all_tiles(math) if wide and math.isa.is_vector else ()
        for (rows, vectors), default in math.row(TILES).listed(more):
            require_registers(_registers(math, rows, vectors), "gemm", (rows, vectors), math.isa)
            yield math.variant("gemm", (rows, vectors * math.lanes), default)
