"""Depthwise convolution of planes. A tile is rows by pixels along them; the strategy is the filter."""

from collections.abc import Iterator
from itertools import product

from ..isa import Isa, isas
from ..tables import Tiles, require_registers
from ..variant import Variant

FILTERS = ((3, 1), (3, 2), (5, 1), (5, 2), (7, 1))  # size and stride
# Images are often a multiple of 7 or of 8 high. Half a vector serves only small ones.
HEIGHTS = {
    32: Tiles(defaults=(4, 7, 8, 14)),
    16: Tiles(defaults=(4, 7, 8, 10)),
    "half a vector": Tiles(defaults=(7, 8)),
}


def _tiles(
    isa: Isa, lanes: int, kernel: int, step: int, wide: bool
) -> Iterator[tuple[int, int, bool]]:
    table = HEIGHTS["half a vector" if lanes < isa.lanes(4) else isa.registers]
    heights = list(table.listed(range(1, min(17, isa.registers - 1) * wide)))
    yield from ((height, lanes, default) for height, default in heights)
    if kernel == 3 and (step == 2 or lanes > 8):  # shifting a loaded row wastes a lane or two
        for height, default in heights:
            if wide or height % 7 == 0:
                yield height, lanes - (kernel - 1) // step, default and height % 7 == 0


def variants(wide: bool) -> Iterator[Variant]:
    for isa, (kernel, step) in product(isas(), FILTERS):
        if 2 * kernel * step > isa.registers:  # the sums would spill, and transposing is faster
            continue
        for lanes in isa.row_lanes:
            # A larger filter's weights do not all fit the registers.
            context = {"kernel": kernel, "step": step, "lanes": lanes, "one_pass": kernel == 3}
            for height, width, default in _tiles(isa, lanes, kernel, step, wide):
                require_registers(height + 2, "planar", height, isa)
                tile, strategy = (height, width), f"{kernel}x{kernel}s{step}"
                yield Variant(
                    "planar", "f32", tile, isa, "window", 4, strategy, "", context, default
                )
