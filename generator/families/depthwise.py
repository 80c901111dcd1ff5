"""Depthwise convolution. A tile is pixels along a row by channels; the strategy is the filter."""

from collections.abc import Iterator
from itertools import product

from ..isa import isas
from ..variant import Variant

UNROLLED = tuple(product((3, 5), (1, 2)))  # filter size and stride
LARGE = ((7, 1), (7, 2))  # for floats alone
# Images are often a multiple of 7 or of 8 wide. Longer tiles need 32 registers to gain anything.
PIXELS = {32: (4, 7, 8, 14), 16: (2, 4, 7, 8)}
ANY_PIXELS = (2, 4, 7, 8)


def variants(wide: bool) -> Iterator[Variant]:
    for (type, size), isa in product((("f32", 4), ("u8", 1)), isas()):
        for pixels in ANY_PIXELS if isa.is_vector else (4,):
            tile = pixels, isa.lanes(4)
            yield Variant("depthwise", type, tile, isa, "window", size, "any", "depthwise_any")

    for isa in filter(lambda isa: isa.is_vector, isas("dot")):
        flows = [("u8", 1, "depthwise_zip", isa.lanes(1))]
        if isa.has("byte_insert"):
            flows.append(("u8", 1, "depthwise_insert", isa.lanes(4)))
        if not isa.adds:
            flows.append(("f32", 4, "depthwise", isa.lanes(4)))
        jobs = [*product(flows, UNROLLED), *product([f for f in flows if f[0] == "f32"], LARGE)]
        for (type, size, template, channels), (kernel, step) in jobs:
            # Without a dot instruction the 8-bit code is long, and longer tiles only crowd the cache.
            lengths = (2, 3, 4, 7) if size == 1 and not isa.adds else PIXELS[isa.registers]
            for pixels in range(1, min(17, isa.registers - kernel - 1)) if wide else lengths:
                yield Variant(
                    "depthwise", type, (pixels, channels), isa, "window", size,
                    f"{kernel}x{kernel}s{step}", template, {"kernel": kernel, "step": step},
                )  # fmt: skip
