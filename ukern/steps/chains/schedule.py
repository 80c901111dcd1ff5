"""Decides where to cut a chain, and in what tiles each piece runs. Costs are in rough cycles.

Within a piece, tensors exist one tile at a time, and the rows that neighbouring tiles share are
computed twice. A piece with at most one product, at its head, can be cut by channels, which repeats
nothing. Between pieces a whole tensor is written and read back.
"""

from collections.abc import Iterator, Sequence
from math import inf, isqrt, lcm, prod
from typing import NamedTuple

from ..._native import lib
from ...core import cpu
from ...core.program import Builder
from ...core.threads import default_threads
from ...core.views import View, ceil_div, even, round_up
from ..layers import Apply, Conv
from ..products.flows import CYCLES_PER_NANOSECOND, vector_bytes
from .links import Link
from .lowering import reads_in_place, writes_in_place

Tile = tuple[int, int, int]  # rows, columns and channels of a piece's output

MOST_LAYERS = 4  # in one piece, elementwise ones aside
FEWEST_PIXELS = 150  # in a tile that is cut only to keep threads busy
LEAST_SIDE = 8  # of the tiles of a product with a wide window
STEP_CYCLES, BARRIER_CYCLES = 250, 3000
SIXTEENTHS_OF_L2 = (2, 4, 6, 8, 12)  # for a tile's tensors
# Cycles for a byte that is written and read back: beyond L2, and from another core's L2.
FAR_BYTE, SHARED_BYTE = 0.16, 0.03


def pixel_cycles(link: Link) -> float:
    lanes, size = max(1, vector_bytes() // 4), link.dtype.itemsize
    if isinstance(link.stage, Apply):
        return 2.5 * ceil_div(link.shape[2] * size, vector_bytes())
    taps = prod(link.window.kernel)
    if isinstance(link.stage, Conv) and link.is_product:
        f = link.stage.filter
        vectors = f.groups * ceil_div(link.shape[2] // f.groups, lanes)
        return vectors * (taps * ceil_div(f.shape[1] * f.dtype.itemsize, 4) + 3)
    return ceil_div(link.shape[2], lanes) * (taps + 2)


def nanoseconds(links: Sequence[Link]) -> float:
    return sum(prod(link.shape[:2]) * pixel_cycles(link) for link in links) / CYCLES_PER_NANOSECOND


class Piece(NamedTuple):
    links: Sequence[Link]
    tile: Tile | None  # None to run each link on whole images


class _Costs:
    def __init__(self, b: Builder, links: Sequence[Link], source: View, target: View) -> None:
        self.links, self.images, self.l2 = links, source.shape[0], cpu.caches().l2
        self.cycles = [pixel_cycles(link) for link in links]
        self.weights = [v.nbytes if (v := link.operands.weights) else 0 for link in links]
        most = b.threads or default_threads()
        self.threads = max(1, min(most, int(self.images * nanoseconds(links) // 5000)))
        kind = "u8" if source.dtype.itemsize == 1 else "f32"
        self.room = (
            self.l2 // 16 * b.choose.pick(f"tiles/{kind}", "l2_sixteenths", 8, SIXTEENTHS_OF_L2)
        )
        # Whether each link first copies its input, and whether the last one's output is copied.
        dense = source.laid(source.shape, (0, 0, 0, source.dtype.itemsize))
        self.copies = [
            not isinstance(link.stage, Apply) and not reads_in_place(link, dense if i else source)
            for i, link in enumerate(links)
        ]
        layers = [link for link in links if not isinstance(link.stage, Apply)]
        self.copies.append(bool(layers) and not writes_in_place(layers[-1], target))

    def _bytes(self, shape: Sequence[int], index: int) -> int:
        return prod(shape) * self.links[index].dtype.itemsize

    def _stored(self, size: int) -> float:
        each = self.images * size / self.threads
        rate = FAR_BYTE * min(1, max(0, 4 * each / self.l2 - 1))
        if self.threads == 1:
            return each * rate
        return each * max(rate, SHARED_BYTE) + BARRIER_CYCLES

    def whole(self, first: int, last: int) -> float:
        total, copied = 0.0, 0
        for i in range(first, last):
            link = self.links[i]
            total += self.images * prod(link.shape[:2]) * self.cycles[i] / self.threads
            total += self._stored(self._bytes(link.shape, i))
            if self.copies[i]:
                top, left, bottom, right = link.window.padding
                height, width, channels = link.input
                channels = channels if link.is_product else link.shape[2]
                size = self._bytes((top + height + bottom, left + width + right, channels), i)
                total, copied = total + self._stored(size), copied + size
        if self.links[last - 1].final and self.copies[-1]:
            size = self._bytes(self.links[last - 1].shape, last - 1)
            total, copied = total + self._stored(size), copied + size
        return total if self.images * copied <= self.l2 else inf

    def _footprint(self, first: int, last: int, tile: Tile) -> int:
        """The most bytes that a tile's tensors hold at once."""
        (rows, columns, channels), most = tile, 0
        held = self.links[last - 1].final and self.copies[-1]
        for i in reversed(range(first, last)):
            link = self.links[i]
            if isinstance(link.stage, Apply) and i > first:
                continue
            made, window = rows * columns * channels * held, link.window
            if i == first and link.is_product:
                rows, columns = window.gathered(0, rows), window.gathered(1, columns)
            else:
                rows = (rows - 1) * window.stride[0] + window.reach(0)
                columns = (columns - 1) * window.stride[1] + window.reach(1)
            if not (self.copies[i] and link.is_product):  # only a product spells out its padding
                rows, columns = min(rows, link.input[0]), min(columns, link.input[1])
            wanted, held = ceil_div(channels, link.group[1]) * link.group[0], True
            given = rows * columns * (wanted if link.is_product else channels)
            most = max(most, (made + given * (i > first or self.copies[i])) * link.dtype.itemsize)
            channels = wanted
        return most

    def _room(self, first: int, last: int) -> int:
        """Without a product there is little to repeat, and a smaller tile stays closer."""
        return self.room // (1 if any(link.is_product for link in self.links[first:last]) else 4)

    def _fitted(self, first: int, last: int, channels: int, blocks: int) -> Tile:
        height, width, _ = self.links[last - 1].shape
        room, head = self._room(first, last), self.links[first]
        if all(isinstance(link.stage, Apply) for link in self.links[first + 1 : last]):
            # A tile far smaller than its border would do little but copy that.
            most = LEAST_SIDE if head.is_product else max(height, width)
            borders = [(head.window.reach(a) - 1) // head.window.stride[a] for a in (0, 1)]
            rows, columns = (min(borders[a], head.shape[a], most) for a in (0, 1))
            room = max(room, self._footprint(first, last, (rows or 1, columns or 1, channels)))

        def fits(rows: int, columns: int) -> bool:
            return self._footprint(first, last, (rows, columns, channels)) <= room

        pieces, rows, columns = 1, height, width
        while not fits(rows, columns) and rows * columns > 1:
            pieces += 1 + pieces // 4
            rows = ceil_div(height, pieces)
            if rows < min(4, height) or rows == 1:  # a row is too long: the tile narrows instead
                rows = min(height, 8, max(1, isqrt(height * width // pieces)))
                columns = ceil_div(width, ceil_div(pieces * rows, height))
        others = self.images * blocks * ceil_div(width, columns)
        down = ceil_div(height, rows)
        if (
            self.threads > 1 and last - first == 1
        ):  # a lone layer repeats nothing, so it is cut finer
            down = max(
                down, min(ceil_div(4 * self.threads, others), height * columns // FEWEST_PIXELS)
            )
        if down * others % self.threads and down * others < 8 * self.threads:
            down = round_up(down, self.threads)
        return ceil_div(height, down), columns, channels

    def _tiled(self, first: int, last: int, channels: int) -> tuple[float, Tile]:
        end = self.links[last - 1]
        blocks = ceil_div(max(end.shape[2] - 15, 1), channels)
        tile = self._fitted(first, last, channels, blocks)
        counts = [ceil_div(end.shape[axis], tile[axis]) for axis in (0, 1)]
        shared, total = [0, 0], 0.0  # pixels that two neighbours both need
        for i in reversed(range(first, last)):
            link = self.links[i]
            pixels = prod(link.shape[a] + (counts[a] - 1) * max(shared[a], 0) for a in (0, 1))
            total += pixels * self.cycles[i] + STEP_CYCLES * prod(counts) * blocks
            shared = [
                (shared[a] - 1) * link.window.stride[a] + link.window.reach(a) for a in (0, 1)
            ]
        # A planar tile is transposed, which is slow unless its channels hold long runs of pixels.
        run = tile[1] * (tile[0] if counts[1] == 1 else 1)
        for copied, shape, index in (
            (self.copies[first], self.links[first].input, first),
            (end.final and self.copies[-1], end.shape, last - 1),
        ):
            total += copied * self._bytes(shape, index) / vector_bytes() * 64 / run
        weights = sum(self.weights[first:last])
        if weights > self.l2 // 4:  # each tile fetches them anew
            total += weights * FAR_BYTE / 5 * (prod(counts) - 1 / self.images)
        if (
            blocks > 1 and self.links[first].group[1] == end.shape[2]
        ):  # each block reads, or copies, all of the input
            size = self._bytes(self.links[first].input, first)
            total += (blocks - 1) * size * (0.1 if self.copies[first] else 0.01)
        total *= max(1, self._footprint(first, last, tile) / self.room)
        tasks = self.images * prod(counts) * blocks
        share = ceil_div(tasks, self.threads) / tasks
        return self.images * total * share + self._stored(self._bytes(end.shape, last - 1)), tile

    def options(self, first: int, last: int) -> Iterator[tuple[float, Tile | None]]:
        links = self.links[first:last]
        layers = [link for link in links if not isinstance(link.stage, Apply)]
        if len(layers) <= 1:
            yield self.whole(first, last), None
            if len(links) == 1 and not (self.copies[first] or (links[0].final and self.copies[-1])):
                return
        if any(link.is_product and not link.panels for link in layers):
            return
        # A window that lies wholly in the padding would leave the links before it nothing to compute.
        for link in links[1:]:
            if any(link.window.padding[side] >= link.window.reach(side % 2) for side in range(4)):
                return
        channels = links[-1].shape[2]
        yield self._tiled(first, last, channels)
        if all(link.keeps_channels for link in links[1:]):
            head, unit = links[0], 64 // links[0].dtype.itemsize
            if not head.is_product:
                unit *= head.group[1]
            elif head.panels:
                unit = lcm(unit, head.group[1] if head.group[1] < channels else head.panels.width)
            whole = self._footprint(first, last, links[-1].shape)
            pieces = max(
                ceil_div(4 * whole, self._room(first, last)), 2 * self.threads * (self.threads > 1)
            )
            block = even(channels, max(channels // max(pieces, 1), unit), unit)
            if block < channels - 15:
                yield self._tiled(first, last, block)


def schedule(b: Builder, links: Sequence[Link], source: View, target: View) -> list[Piece]:
    costs = _Costs(b, links, source, target)
    # For each prefix of the links: its least cost, and the start and tile of its last piece.
    best: list[tuple[float, int, Tile | None]] = [(0, 0, None)]
    for last in range(1, len(links) + 1):
        best.append((inf, last - 1, None))
        layers = 0
        for first in reversed(range(max(0, last - lib.UK_PHASES), last)):
            layers += not isinstance(links[first].stage, Apply)
            if layers > MOST_LAYERS:
                break
            for cost, tile in costs.options(first, last):
                if best[first][0] + cost < best[last][0]:
                    best[last] = best[first][0] + cost, first, tile
    pieces, last = [], len(links)
    while last:
        _, first, tile = best[last]
        pieces.append(Piece(links[first:last], tile))
        last = first
    return pieces[::-1]
