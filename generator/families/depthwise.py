"""Depthwise convolution. A tile is pixels along a row by channels; the strategy is the filter."""

from collections.abc import Iterator
from itertools import product

from ..isa import ISAS, Isa
from ..variant import Variant

UNROLLED = tuple(product((3, 5), (1, 2)))  # filter size and stride
# By the ISA's registers. Images are often a multiple of 7 or of 8 wide.
PIXELS = {32: (4, 7, 8, 14), 16: (2, 4, 7, 8)}
ANY_PIXELS = (2, 4, 7, 8)


def _variants(type: str, isa: Isa, wide: bool) -> Iterator[Variant]:
    size, lanes = 4 if type == "f32" else 1, isa.lanes(4)
    for pixels in ANY_PIXELS if isa.is_vector else (4,):
        yield Variant(
            "depthwise", type, (pixels, lanes), isa, "window", size, "any", "depthwise_any"
        )
    for kernel, step in UNROLLED if isa.is_vector else ():
        for pixels in (
            range(2, min(17, isa.registers - kernel - 1)) if wide else PIXELS[isa.registers]
        ):
            yield Variant(
                "depthwise", type, (pixels, lanes), isa, "window", size,
                f"{kernel}x{kernel}s{step}", context={"kernel": kernel, "step": step},
            )  # fmt: skip


def variants(wide: bool) -> Iterator[Variant]:
    for type, isa in product(("f32", "u8"), ISAS):
        if isa.extension is None or (type == "u8" and isa.inserts_bytes):
            yield from _variants(type, isa, wide)
