"""Convolution in narrow groups. A tile is pixels along a row by one vector of channels."""

from collections.abc import Iterator
from itertools import product

from ..isa import Isa, isas
from ..tables import Tiles, require_registers
from ..variant import Variant

# Images are often a multiple of 7 or of 8 wide. By the count of registers.
PIXELS = {
    32: Tiles(defaults=(4, 7, 8, 14)),
    16: Tiles(defaults=(4, 7, 8, 10)),
    "any filter": Tiles(defaults=(4, 8)),
}
STEPS = {"3s1": 1, "3s2": 2, "any": 0}  # the stride across a filter three wide, if unrolled for one
BLOCK_WEIGHTS = 3072  # floats, which leave most of L1 to the image


def _forms(isa: Isa) -> Iterator[str]:
    if not isa.adds:
        yield "splat"
    if isa.is_vector and isa.vector_bytes <= 2 * isa.shuffle_bytes:  # see vi_shuffle_into
        yield "shuffle"


def variants(wide: bool) -> Iterator[Variant]:
    for isa, (filter, step) in product(isas("permute"), STEPS.items()):
        if step and not isa.is_vector:
            continue
        more = range(1, min(17, isa.registers - 5) * wide)
        tiles = PIXELS[isa.registers if step else "any filter"].listed(more)
        for form, (pixels, default) in product(_forms(isa), tiles):
            require_registers(pixels + 6, "grouped", pixels, isa)
            context = {"step": step, "shuffles": form == "shuffle", "block_weights": BLOCK_WEIGHTS}
            tile = pixels, isa.lanes(4)
            yield Variant(
                "grouped", "f32", tile, isa, "window", 4, form + filter, "", context, default
            )
