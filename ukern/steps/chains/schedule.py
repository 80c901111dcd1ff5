"""Decides where to cut a chain, and in what tiles each piece runs. Costs are in rough cycles.

Within a piece, tensors exist one tile at a time, and the rows that neighbouring tiles share are
computed twice. A piece with at most one product, at its head, can be cut by channels, which repeats
nothing. Between pieces a whole tensor is written and read back.
"""

from collections.abc import Iterator, Sequence
from math import inf, isqrt, lcm, prod
from typing import NamedTuple

from ..._native import lib
from ...core.builder import Builder
from ...core.target import Target
from ...core.views import View, ceil_div, even, round_up
from ..layers import Layer

Tile = tuple[int, int, int]  # rows, columns and channels of a piece's output

MOST_LAYERS = 4  # in one piece, elementwise ones aside
SIXTEENTHS_OF_L2 = (2, 4, 6, 8, 12)  # for a tile's tensors


def nanoseconds(target: Target, layers: Sequence[Layer]) -> float:
    cycles = [prod(layer.shape[:2]) * layer.algorithm.cost(target, layer) for layer in layers]
    return sum(cycles) / target.costs.cycles_per_ns


class Piece(NamedTuple):
    layers: Sequence[Layer]
    tile: Tile | None  # None to run each layer on whole images


class _Costs:
    def __init__(self, b: Builder, layers: Sequence[Layer], source: View, target: View) -> None:
        self.layers, self.images, self.l2 = layers, source.shape[0], b.target.caches.l2
        self.costs, self.vector_bytes = b.target.costs, b.target.vector_bytes
        self.cycles = [layer.algorithm.cost(b.target, layer) for layer in layers]
        self.weights = [layer.weights.nbytes if layer.weights else 0 for layer in layers]
        worth = self.images * nanoseconds(b.target, layers) // self.costs.ns_per_tile_thread
        self.threads = max(1, min(b.most_threads, int(worth)))
        kind = "u8" if source.dtype.itemsize == 1 else "f32"
        sixteenths = b.choose.pick(f"tiles/{kind}", "l2_sixteenths", 8, SIXTEENTHS_OF_L2)
        self.room = self.l2 // 16 * sixteenths
        # Whether each layer first copies its input, and whether its output is copied.
        dense = source.as_strided(source.shape, (0, 0, 0, source.dtype.itemsize))
        self.copies = [
            not layer.algorithm.reads_in_place(b.target, layer, dense if i else source)
            for i, layer in enumerate(layers)
        ]
        heavy = [layer for layer in layers if not layer.is_elementwise]
        self.copied = [False] * len(layers)
        self.copied[-1] = bool(heavy) and not heavy[-1].algorithm.writes_in_place(target)

    def _bytes(self, shape: Sequence[int], index: int) -> int:
        return prod(shape) * self.layers[index].dtype.itemsize

    def _stored(self, size: int) -> float:
        each = self.images * size / self.threads
        rate = self.costs.far_byte_cycles * min(1, max(0, 4 * each / self.l2 - 1))
        if self.threads == 1:
            return each * rate
        return each * max(rate, self.costs.shared_byte_cycles) + self.costs.barrier_cycles

    def whole(self, first: int, last: int) -> float:
        total, copied = 0.0, 0
        for i in range(first, last):
            layer = self.layers[i]
            total += self.images * prod(layer.shape[:2]) * self.cycles[i] / self.threads
            total += self._stored(self._bytes(layer.shape, i))
            if self.copies[i]:
                channels = (layer.input if layer.is_product else layer.shape)[2]
                size = self._bytes((*layer.window.padded(*layer.input[:2]), channels), i)
                total, copied = total + self._stored(size), copied + size
        if self.copied[last - 1]:
            size = self._bytes(self.layers[last - 1].shape, last - 1)
            total, copied = total + self._stored(size), copied + size
        return total if self.images * copied <= self.l2 else inf

    def _footprint(self, first: int, last: int, tile: Tile) -> int:
        """The most bytes that a tile's tensors hold at once."""
        (rows, columns, channels), most, held = tile, 0, self.copied[last - 1]
        for i in reversed(range(first, last)):
            layer = self.layers[i]
            if layer.is_elementwise and i > first:
                continue
            made, window = rows * columns * channels * held, layer.window
            if i == first and layer.is_product:
                rows, columns = window.gathered(0, rows), window.gathered(1, columns)
            else:
                rows = (rows - 1) * window.stride[0] + window.reach(0)
                columns = (columns - 1) * window.stride[1] + window.reach(1)
            if not (self.copies[i] and layer.is_product):  # only a product spells out its padding
                rows, columns = min(rows, layer.input[0]), min(columns, layer.input[1])
            wanted, held = ceil_div(channels, layer.group[1]) * layer.group[0], True
            given = rows * columns * (wanted if layer.is_product else channels)
            most = max(most, (made + given * (i > first or self.copies[i])) * layer.dtype.itemsize)
            channels = wanted
        return most

    def _room(self, first: int, last: int) -> int:
        """Unless channels mix there is little to repeat, and a smaller tile stays closer."""
        head = self.layers[first]
        if self.copies[first] and not head.is_product and max(head.window.dilation) > 1:
            return 3 * self.l2 // 2  # or its copies would be mostly borders
        mixes = any(layer.is_product or layer.group[0] > 1 for layer in self.layers[first:last])
        return self.room // (1 if mixes else 4)

    def _fitted(self, first: int, last: int, channels: int, blocks: int) -> Tile:
        height, width, _ = self.layers[last - 1].shape
        room, head = self._room(first, last), self.layers[first]
        if all(layer.is_elementwise for layer in self.layers[first + 1 : last]):
            # A tile far smaller than its border would do little but copy that.
            most = self.costs.least_tile_side if head.is_product else max(height, width)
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
        if self.threads > 1 and last - first == 1:  # a lone layer repeats nothing: it is cut finer
            finest = height * columns // self.costs.fewest_tile_pixels
            down = max(down, min(ceil_div(4 * self.threads, others), finest))
        if down * others % self.threads and down * others < 8 * self.threads:
            down = round_up(down, self.threads)
        return ceil_div(height, down), columns, channels

    def _tiled(self, first: int, last: int, channels: int) -> tuple[float, Tile]:
        head, end = self.layers[first], self.layers[last - 1]
        blocks = ceil_div(max(end.shape[2] - 15, 1), channels)
        tile = self._fitted(first, last, channels, blocks)
        counts = [ceil_div(end.shape[axis], tile[axis]) for axis in (0, 1)]
        shared, total = [0, 0], 0.0  # pixels that two neighbours both need
        for i in reversed(range(first, last)):
            layer, window = self.layers[i], self.layers[i].window
            pixels = prod(layer.shape[a] + (counts[a] - 1) * max(shared[a], 0) for a in (0, 1))
            total += pixels * self.cycles[i] + self.costs.step_cycles * prod(counts) * blocks
            shared = [(shared[a] - 1) * window.stride[a] + window.reach(a) for a in (0, 1)]
        # A planar tile is transposed, which is slow unless its channels hold long runs of pixels.
        run = tile[1] * (tile[0] if counts[1] == 1 else 1)
        size, made = self._bytes(head.input, first), self._bytes(end.shape, last - 1)
        total += self.copies[first] * size / self.vector_bytes * 64 / run
        total += self.copied[last - 1] * made / self.vector_bytes * 64 / run
        weights = sum(self.weights[first:last])
        if weights > self.l2 // 4:  # each tile fetches them anew
            total += weights * self.costs.far_byte_cycles / 5 * (prod(counts) - 1 / self.images)
        if blocks > 1 and head.group[1] == end.shape[2]:  # each reads, or copies, all of the input
            total += (blocks - 1) * size * (0.1 if self.copies[first] else 0.01)
        total *= max(1, self._footprint(first, last, tile) / self.room)
        tasks = self.images * prod(counts) * blocks
        share = ceil_div(tasks, self.threads) / tasks
        return self.images * total * share + self._stored(made), tile

    def options(self, first: int, last: int) -> Iterator[tuple[float, Tile | None]]:
        layers = self.layers[first:last]
        heavy = [layer for layer in layers if not layer.is_elementwise]
        if len(layers) > 1 and any(layer.algorithm.patches for layer in heavy):
            return
        if len(heavy) <= 1:
            yield self.whole(first, last), None
            if len(layers) == 1 and not (self.copies[first] or self.copied[first]):
                return
        if not all(layer.algorithm.tiles for layer in heavy):
            return
        # A window that lies wholly in the padding would leave the layers before it nothing to compute.
        for layer in layers[1:]:
            if any(layer.window.padding[side] >= layer.window.reach(side % 2) for side in range(4)):
                return
        channels = layers[-1].shape[2]
        yield self._tiled(first, last, channels)
        if all(layer.keeps_channels for layer in layers[1:]):
            head, unit = layers[0], 64 // layers[0].dtype.itemsize
            if not head.is_product:  # whole groups, and whole lines of the input
                unit = lcm(unit, head.group[0]) // head.group[0] * head.group[1]
            elif head.panels:
                unit = lcm(unit, head.group[1] if head.group[1] < channels else head.panels.width)
            whole = self._footprint(first, last, layers[-1].shape)
            fewest = 2 * self.threads if self.threads > 1 else 1
            pieces = max(ceil_div(4 * whole, self._room(first, last)), fewest)
            block = even(channels, max(channels // pieces, unit), unit)
            if block < channels - 15:
                yield self._tiled(first, last, block)


def schedule(b: Builder, layers: Sequence[Layer], source: View, target: View) -> list[Piece]:
    costs = _Costs(b, layers, source, target)
    # For each prefix of the layers: its least cost, and the start and tile of its last piece.
    best: list[tuple[float, int, Tile | None]] = [(0, 0, None)]
    for last in range(1, len(layers) + 1):
        best.append((inf, last - 1, None))
        heavy = 0
        for first in reversed(range(max(0, last - lib.UK_PHASES), last)):
            heavy += not layers[first].is_elementwise
            if heavy > MOST_LAYERS:
                break
            for cost, tile in costs.options(first, last):
                if best[first][0] + cost < best[last][0]:
                    best[last] = best[first][0] + cost, first, tile
    pieces, last = [], len(layers)
    while last:
        _, first, tile = best[last]
        pieces.append(Piece(layers[first:last], tile))
        last = first
    return pieces[::-1]
