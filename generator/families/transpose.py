"""Transposes: interleaving networks for vector ISAs, element moves for the rest."""

from collections.abc import Iterator
from itertools import product
from math import ceil

from ..interleaving import Network
from ..isa import Isa, isas
from ..tables import Tiles, require
from ..variant import Variant

ELEMENT_SIZES = (1, 2, 3, 4, 8)
ORDERS = ("", "diagonal", "prefetch", "stream", "buffered")
ELEMENT_TILES = Tiles(defaults=((2, 2), (4, 4), (8, 8)))

# By vector size: (bytes loaded from a row at once, blocks down, blocks across).
# A block is one output vector tall. Every ISA also gets the tile of 64 bytes each way.
TILES = {
    16: Tiles(defaults=((16, 1, 1), (16, 2, 2), (16, 4, 1))),
    32: Tiles(defaults=((16, 1, 1), (32, 1, 1), (16, 2, 1))),
    64: Tiles(defaults=((16, 1, 1), (32, 1, 1), (64, 2, 1))),
}
# 24-bit elements are widened on loading, which takes whole vectors: (blocks down, across).
TILES_24 = Tiles(defaults=((1, 1), (2, 1), (4, 1), (4, 4)))


def _tiles(isa: Isa, size: int, wide: bool) -> Iterator[tuple[int, int, int, str, bool]]:
    vector = isa.vector_bytes
    widened = [((vector, *tile), default) for tile, default in TILES_24.listed()]
    plain = widened if size == 3 else list(TILES[vector].listed())
    yield from ((*tile, "", True) for tile, default in plain if default)
    # A tile that touches each cache line once, in every order. Whole vectors of bytes would need
    # twice AVX2's registers.
    load = 16 if (vector, size) == (32, 1) else vector
    # 24-bit tiles share lines with their neighbours, so a diagonal walk fetches those twice.
    orders = ("", "prefetch", "stream") if size == 3 else ORDERS
    yield from ((load, 64 // vector, 64 // load, order, True) for order in orders)
    if (vector, size) == (16, 1):
        yield 8, 1, 1, "", True  # for matrices of 8 to 15 columns
    for tile, _ in plain:
        load, reason = tile[0], "a load is 16, 32 or 64 bytes, and no more than a vector"
        require(load in (16, 32, 64) and load <= vector, "transpose", tile, isa, reason)
        yield *tile, "", False
    if wide:
        loads = sorted({tile[0] for tile, _ in plain})
        yield from product(loads, (1, 2, 4), (1, 2), ("", "diagonal"), (False,))


def _panel(tile: tuple[int, int], size: int, strategy: str) -> dict[str, int]:
    """In tiles. A panel gives runs of several cache lines on both sides, and two fit in L2."""
    rows, columns = tile
    if strategy == "buffered":  # 64 KiB, which any thread's stack can spare
        return {"down": 128 // rows, "across": 8}
    down = (256 if size == 1 and strategy != "prefetch" else 128) // rows
    across = min(rows, 16 if strategy == "stream" or size == 3 else 8)
    overhang = ceil(63 / (rows * size))  # tiles below it that its last output line may reach
    return {
        "down": down, "across": across, "overhang": overhang,
        "diagonal": rows <= 16 and size != 3,
        "prefetched_rows": rows // across, "prefetched_lines": across * columns * size // 64,
        # Of the stream's buffer: an odd number of lines spreads its rows over the cache sets.
        "pitch": (ceil((down + overhang) * rows * size / 64) | 1) * 64,
    }  # fmt: skip


def _variant(
    isa: Isa,
    size: int,
    tile: tuple[int, int],
    strategy: str,
    template: str,
    default: bool = True,
    **context: object,
) -> Variant:
    # Of the buffers that a partial tile passes through.
    to, source = (ceil(side * size / isa.vector_bytes) * isa.vector_bytes for side in tile)
    type, context = f"x{8 * size}", context | {"from_pitch": source, "to_pitch": to}
    return Variant(
        "transpose", type, tile, isa, "transpose", size, strategy, template, context, default
    )


def _interleaving(isa: Isa, size: int, wide: bool) -> Iterator[Variant]:
    held = 4 if size == 3 else size  # bytes that an element takes in a register
    seen = set()
    for load, down, across, strategy, default in _tiles(isa, size, wide):
        tile = (isa.lanes(held) * down, load // held * across)
        if (tile, strategy) not in seen:
            seen.add((tile, strategy))
            side, squares = 16 // held, max(1, load // 16)
            template = "transpose_buffered" if strategy == "buffered" else "transpose"
            yield _variant(
                isa, size, tile, strategy, template, default, bits=8 * held, load_bytes=load,
                network=Network(side, squares, isa.vector_bytes // (16 * squares), load == 8),
                strip=Network(min(side, 8)),
                # Inlined in a loop, a large block would keep its row addresses on the stack.
                outlines_block=side * squares >= 8 and down * across > 1,
                stores_in_order=squares == 1 and down == 1, panel=_panel(tile, size, strategy),
            )  # fmt: skip


def _flat(isa: Isa, size: int) -> Variant:
    """One lane tall and a vector wide, for matrices of few rows."""
    return _variant(
        isa, size, (16 // size, isa.lanes(size)), "", "transpose_flat",
        bits=8 * size, network=Network(16 // size), stores_in_order=True,
    )  # fmt: skip


def variants(wide: bool) -> Iterator[Variant]:
    for size in ELEMENT_SIZES:
        for isa in isas("permute") if size == 3 else isas():
            if isa.is_vector:
                yield from _interleaving(isa, size, wide)
                if isa.vector_bytes > 16 and size in (1, 2, 4):
                    yield _flat(isa, size)
                continue
            for tile, default in ELEMENT_TILES.listed():
                yield _variant(isa, size, tile, "", "transpose_elements", default)
