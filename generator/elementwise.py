"""The tiles that all elementwise families share."""

from collections.abc import Iterator

from .isa import Isa
from .tables import Tiles
from .variant import Variant

# The vectors in one iteration, for vector ISAs and for the scalar one. Planners take the second.
UNROLLS = {"vector": Tiles(defaults=(1, 2, 3, 4)), "scalar": Tiles(defaults=(1, 2))}
ALL_UNROLLS = (1, 2, 3, 4, 6, 8)


def map_variants(
    family: str, type: str, strategy: str, isa: Isa, sizes: tuple[int, int, int], wide: bool,
    interleaved: Tiles[int] | None = None, unrolls: tuple[int, ...] = (),
) -> Iterator[Variant]:  # fmt: skip
    """Variants of a template that extends map.c.j2.

    `sizes` are the element sizes of a, b (0 if there is none) and out. One step handles a vector
    of bytes if out is 8-bit, else a vector of floats; or, with `interleaved` tiles, a whole iteration.
    A rare kernel names the few `unrolls` that it has.
    """
    step = isa.lanes(1 if sizes[2] == 1 else 4)
    element_sizes = {"a_size": sizes[0], "b_size": sizes[1], "out_size": sizes[2]}
    table = (interleaved or UNROLLS["vector"]) if isa.is_vector else UNROLLS["scalar"]
    table = Tiles(defaults=unrolls) if unrolls else table
    for unroll, default in table.listed(ALL_UNROLLS * wide):
        tile = (1, unroll * step)
        context = {"step": tile[1] if interleaved else step, **element_sizes}
        yield Variant(family, type, tile, isa, "map", sizes[0], strategy, "", context, default)
