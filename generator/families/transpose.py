"""Transposes: interleaving networks for vector ISAs, element moves for the rest."""

from collections.abc import Iterator
from itertools import product

from ..isa import Isa, isas
from ..variant import Variant

ELEMENT_SIZES = (1, 2, 3, 4, 8)
ELEMENT_TILES = ((2, 2), (4, 4), (8, 8))

# By vector size: (bytes loaded from a row at once, blocks down, blocks across).
# A block is one output vector tall. Every ISA also gets the tile of 64 bytes each way.
TILES = {
    16: ((16, 1, 1), (16, 2, 2), (16, 4, 1)),
    32: ((16, 1, 1), (32, 1, 1), (16, 2, 1)),
    64: ((16, 1, 1), (32, 1, 1), (64, 2, 1)),
}
# 24-bit elements are widened on loading, which takes whole vectors: (blocks down, across).
TILES_24 = ((1, 1), (2, 1), (4, 1), (4, 4))


def _tiles(isa: Isa, size: int, wide: bool) -> list[tuple[int, int, int, str]]:
    vector = isa.vector_bytes
    line = 64 // vector
    plain = [(vector, *tile) for tile in TILES_24] if size == 3 else TILES[vector]
    tiles = [(*tile, "") for tile in plain]
    # A tile that touches each cache line once, in every order. Whole vectors of bytes would need
    # twice AVX2's registers.
    load = 16 if (vector, size) == (32, 1) else vector
    # 24-bit tiles share lines with their neighbours, so a diagonal walk fetches those twice.
    orders = ("", "prefetch", "stream") if size == 3 else ("", "diagonal", "prefetch", "stream")
    tiles += [(load, line, 64 // load, order) for order in orders]
    if (vector, size) == (16, 1):
        tiles.append((8, 1, 1, ""))  # for matrices of 8 to 15 columns
    if wide:
        tiles += product(sorted({tile[0] for tile in plain}), (1, 2, 4), (1, 2), ("", "diagonal"))
    return tiles


def _interleaving(isa: Isa, size: int, wide: bool) -> Iterator[Variant]:
    held = 4 if size == 3 else size  # bytes that an element takes in a register
    seen = set()
    for load, down, across, strategy in _tiles(isa, size, wide):
        tile = (isa.lanes(held) * down, load // held * across)
        if (tile, strategy) not in seen:
            seen.add((tile, strategy))
            per_lane, lanes = 16 // held, max(1, load // 16)
            context = {
                "bits": 8 * held,
                "load_bytes": load,
                "per_lane": per_lane,
                "lanes": lanes,
                "zip_stages": per_lane.bit_length() - 1,
                "lane_stages": lanes.bit_length() - 1,
                "blocks": down * across,
                "stores_in_order": lanes == 1 and down == 1,
                # A panel gives runs of several lines on both sides, and two fit in L2.
                "panel_rows": 256 if size == 1 and strategy != "prefetch" else 128,
                "panel_tiles": min(tile[0], 16 if strategy == "stream" or size == 3 else 8),
            }
            yield Variant(
                "transpose", f"x{8 * size}", tile, isa, "transpose", size, strategy, context=context
            )


def _flat(isa: Isa, size: int) -> Variant:
    """One lane tall and a vector wide, for matrices of few rows."""
    tile = (16 // size, isa.lanes(size))
    context = {"bits": 8 * size, "zip_stages": tile[0].bit_length() - 1, "stores_in_order": True}
    return Variant(
        "transpose", f"x{8 * size}", tile, isa, "transpose", size,
        template="transpose_flat", context=context,
    )  # fmt: skip


def variants(wide: bool) -> Iterator[Variant]:
    for size in ELEMENT_SIZES:
        for isa in isas("permute") if size == 3 else isas():
            if isa.is_vector:
                yield from _interleaving(isa, size, wide)
                if isa.vector_bytes > 16 and size in (1, 2, 4):
                    yield _flat(isa, size)
                continue
            for tile in ELEMENT_TILES:
                yield Variant(
                    "transpose", f"x{8 * size}", tile, isa, "transpose", size,
                    template="transpose_elements",
                )  # fmt: skip
