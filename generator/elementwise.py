"""The tiles that all elementwise families share."""

from collections.abc import Iterator

from .isa import Isa
from .variant import Variant


def unrolls(isa: Isa, wide: bool) -> tuple[int, ...]:
    if wide:
        return (1, 2, 3, 4, 6, 8)
    return (1, 2, 3, 4) if isa.is_vector else (1, 2)


def map_variants(
    family: str, type: str, strategy: str, isa: Isa, sizes: tuple[int, int, int], wide: bool
) -> Iterator[Variant]:
    """Variants of a template that extends map.c.j2.

    `sizes` are the element sizes of a, b (0 if there is none) and out. One step handles a vector
    of bytes if out is 8-bit, else a vector of floats.
    """
    step = isa.lanes(1 if sizes[2] == 1 else 4)
    context = {"step": step, "a_size": sizes[0], "b_size": sizes[1], "out_size": sizes[2]}
    for unroll in unrolls(isa, wide):
        tile = (1, unroll * step)
        yield Variant(family, type, tile, isa, "map", sizes[0], strategy, context=context)
