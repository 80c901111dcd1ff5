"""Loops that measure the machine's limits. They compute nothing, so they are not variants to test."""

from collections.abc import Iterator

from ..formats import BF16BF16, F32, F64, U8S8, Format
from ..isa import ISAS, Isa, isas
from ..variant import Variant

# How many streams each way of moving bytes reads, and how many it writes. "stream" bypasses the caches.
TRAFFIC = {
    "read": (1, 0), "read4": (4, 0), "fill": (0, 1), "copy": (1, 1), "merge": (2, 1),
    "fillstream": (0, 1), "copystream": (1, 1),
}  # fmt: skip
VECTORS = 4  # of each stream, in one iteration


def _arithmetic(isa: Isa, format: Format, operation: str, chains: int) -> Variant:
    type = format.name if operation == "muladd" else operation
    size = format.left_size if operation in ("muladd", "nibbles") else format.sum_size
    matrices = type == U8S8.name and isa.has("matrix_dot")  # with twice the products of a dot
    tile = chains, isa.lanes(size) * (1 + matrices)
    context = {"format": format, "operation": operation}
    return Variant("probe", type, tile, isa, "probe", size, context=context)


def variants(wide: bool) -> Iterator[Variant]:
    for isa in ISAS:
        if isa.has("pair_dot"):
            yield _arithmetic(isa, BF16BF16, "muladd", isa.registers * 3 // 4)
    for isa in isas("dot"):
        chains = isa.registers * 3 // 4
        # Without an instruction of its own, a dot product needs registers for its widened operands.
        dots = chains if isa.has("dot") else isa.registers // 2
        yield _arithmetic(isa, U8S8, "muladd", dots)
        yield _arithmetic(isa, U8S8, "nibbles", dots)
        if not isa.adds:
            for row in (F32, "muladd"), (F64, "muladd"), (F32, "div"), (U8S8, "alu"):
                yield _arithmetic(isa, *row, chains)
            for name, (reads, writes) in TRAFFIC.items():
                if isa.is_vector or not name.endswith("stream"):
                    tile, context = (reads + writes, VECTORS * isa.vector_bytes), {"writes": writes}
                    yield Variant(
                        "probe", "x8", tile, isa, "probe", 1, name, "probe_bytes", context
                    )
