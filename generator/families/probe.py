"""Loops that measure the machine's limits. They compute nothing, so they are not variants to test."""

from collections.abc import Iterator

from ..isa import isas
from ..variant import Variant

# How many streams each way of moving bytes reads, and how many it writes. "stream" bypasses the caches.
TRAFFIC = {
    "read": (1, 0), "read4": (4, 0), "fill": (0, 1), "copy": (1, 1), "merge": (2, 1),
    "fillstream": (0, 1), "copystream": (1, 1),
}  # fmt: skip
VECTORS = 4  # of each stream, in one iteration


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas("dot"):
        chains = isa.registers * 3 // 4
        # Without an instruction of its own, a dot product needs registers for its widened operands.
        dots = chains if isa.adds else isa.registers // 2
        yield Variant("probe", "u8s8", (dots, isa.vector_bytes), isa, "probe", 1)
        if not isa.adds:
            for type, size in ("f32", 4), ("f64", 8), ("div", 4), ("alu", 4):
                yield Variant("probe", type, (chains, isa.lanes(size)), isa, "probe", size)
            for name, (reads, writes) in TRAFFIC.items():
                if isa.is_vector or not name.endswith("stream"):
                    tile, context = (reads + writes, VECTORS * isa.vector_bytes), {"writes": writes}
                    yield Variant(
                        "probe", "x8", tile, isa, "probe", 1, name, "probe_bytes", context
                    )
