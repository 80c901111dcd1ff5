"""Depthwise convolution of planes. A tile is rows by pixels along them; the strategy is the filter."""

from collections.abc import Iterator
from itertools import product

from ..isa import Isa, isas
from ..variant import Variant

FILTERS = ((3, 1), (3, 2), (5, 1), (5, 2), (7, 1))  # size and stride


def _tiles(isa: Isa, lanes: int, kernel: int, step: int, wide: bool) -> list[tuple[int, int]]:
    """Images are often a multiple of 7 or of 8 high. Half a vector serves only small ones."""
    heights = (7, 8) if lanes < isa.lanes(4) else (4, 7, 8, 14 if isa.registers == 32 else 10)
    tiles = [(height, lanes) for height in (range(1, 17) if wide else heights)]
    if kernel == 3 and (step == 2 or lanes > 8):  # shifting a loaded row wastes a lane or two
        narrow = lanes - (kernel - 1) // step
        tiles += [(height, narrow) for height, _ in tiles if wide or height % 7 == 0]
    return tiles


def variants(wide: bool) -> Iterator[Variant]:
    for isa, (kernel, step) in product(isas(), FILTERS):
        if 2 * kernel * step > isa.registers:  # the sums would spill, and transposing is faster
            continue
        for lanes in isa.row_lanes:
            # A larger filter's weights do not all fit the registers.
            context = {"kernel": kernel, "step": step, "lanes": lanes, "one_pass": kernel == 3}
            for tile in _tiles(isa, lanes, kernel, step, wide):
                strategy = f"{kernel}x{kernel}s{step}"
                yield Variant("planar", "f32", tile, isa, "window", 4, strategy, context=context)
