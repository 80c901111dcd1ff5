"""Depthwise convolution. A tile is pixels along a row by channels; the strategy is the filter."""

from collections.abc import Iterator
from itertools import product

from ..formats import F32, U8S8, Format
from ..isa import Isa, isas
from ..tables import Tiles, require_registers
from ..variant import Variant

TYPES = {F32: "f32", U8S8: "u8"}  # of the image, which names a variant
UNROLLED = tuple(product((3, 5), (1, 2)))  # filter size and stride
LARGE = ((7, 1), (7, 2))  # for floats alone
# Images are often a multiple of 7 or of 8 wide. Longer tiles need 32 registers to gain anything.
PIXELS = {
    32: Tiles(defaults=(4, 7, 8, 14)),
    16: Tiles(defaults=(2, 4, 7, 8)),
    # Without a dot instruction the 8-bit code is long, and longer tiles only fill the cache.
    "widening": Tiles(defaults=(2, 3, 4, 7)),
    "any filter": Tiles(defaults=(2, 4, 7, 8)),
    "scalar": Tiles(defaults=(4,)),
}
TWO_VECTORS = {32: (4, 2), 64: (7, 2)}  # of floats, by their bytes: for pixels that crowd the cache
# Arm's floats, by filter size: pixels by vectors. Four multiply ports want a dozen sums or more.
_SHORT = ((4, 1), (7, 1), (8, 1), (14, 1))
BY_LANE = {
    3: Tiles(defaults=((4, 4), (7, 2), (8, 2)), candidates=_SHORT),
    5: Tiles(defaults=((4, 3), (7, 2), (8, 2)), candidates=_SHORT),
    7: Tiles(defaults=((7, 2), (8, 2)), candidates=_SHORT),
}


def _unrolled_tiles(format: Format, isa: Isa, kernel: int) -> Tiles[tuple[int, int]]:
    if isa.has("by_lane") and not format.is_integer:
        return BY_LANE[kernel]
    table = PIXELS["widening" if format.is_integer and not isa.has("dot") else isa.registers]
    defaults, candidates = (tuple((pixels, 1) for pixels in row) for row in table)
    if isa.vector_bytes in TWO_VECTORS and not format.is_integer and kernel < 7:
        defaults += (TWO_VECTORS[isa.vector_bytes],)
    return Tiles(defaults, candidates)


def _variant(
    format: Format, tile: tuple[int, int], default: bool, isa: Isa, template: str, **unrolled: int
) -> Variant:
    require_registers(tile[0] + 2, "depthwise", tile[0], isa)
    strategy = "{kernel}x{kernel}s{step}".format(**unrolled) if unrolled else "any"
    type, size, context = TYPES[format], format.left_size, {"format": format, **unrolled}
    return Variant(
        "depthwise", type, tile, isa, "window", size, strategy, template, context, default
    )


def variants(wide: bool) -> Iterator[Variant]:
    for format, isa in product(TYPES, isas()):
        for pixels, default in PIXELS["any filter" if isa.is_vector else "scalar"].listed():
            yield _variant(format, (pixels, isa.lanes(4)), default, isa, "depthwise_any")

    for isa in filter(lambda isa: isa.is_vector, isas("dot")):
        algorithms = [(U8S8, "depthwise_zip", isa.lanes(1), UNROLLED)]
        if isa.has("byte_insert"):
            algorithms.append((U8S8, "depthwise_insert", isa.lanes(4), UNROLLED))
        if not isa.adds:
            algorithms.append((F32, "depthwise", isa.lanes(4), UNROLLED + LARGE))
        for format, template, channels, filters in algorithms:
            for kernel, step in filters:
                more = product(range(1, min(17, isa.registers - kernel - 1) * wide), [1])
                for (pixels, vectors), default in _unrolled_tiles(format, isa, kernel).listed(more):
                    tile = pixels, vectors * channels
                    yield _variant(format, tile, default, isa, template, kernel=kernel, step=step)
