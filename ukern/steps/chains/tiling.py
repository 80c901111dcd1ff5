"""Runs layers on one tile after another, through runtime/drivers/tiles.c."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ...core.builder import Builder
from ...core.program import Fields, Job, Step, Work
from ...core.views import FIRST_ARRAY, View, ceil_div
from ..layers import Layer, Patch
from ..window import Span
from .lowering import lower
from .schedule import nanoseconds


class TileRange(NamedTuple):
    """Tiles in a row along one axis, which differ only in their place."""

    spans: list[Span]  # of the first: each layer's input, and then the last one's output
    moves: list[int]  # how far each span moves to the next tile
    tiles: int


def _spans(layers: Sequence[Layer], axis: int, start: int, stop: int) -> list[Span]:
    """Follows a range of the output back through the layers."""
    spans = [Span(start, stop, 0, 0)]
    for layer in reversed(layers):
        if axis == 2:
            given, made = layer.group
            start, stop = start // made * given, ceil_div(stop, made) * given
            spans.append(Span(start, stop, 0, 0))
            continue
        spans.append(layer.window.reads(axis, layer.input[axis], start, stop))
        start, stop = spans[-1][:2]
    return spans[::-1]


def _ranges(layers: Sequence[Layer], axis: int, size: int) -> list[TileRange]:
    extent, ranges = layers[-1].shape[axis], list[TileRange]()
    # A last block of channels narrower than a vector goes with the one before.
    starts = range(0, max(extent - 15 * (axis == 2), 1), size)
    for start in starts:
        spans = _spans(layers, axis, start, extent if start == starts[-1] else start + size)
        if ranges:
            first, moves, count = ranges[-1]
            if count == 1:
                moves = [new.start - old.start for new, old in zip(spans, first, strict=True)]
            expected = [
                Span(s.start + count * move, s.stop + count * move, s.before, s.after)
                for s, move in zip(first, moves, strict=True)
            ]
            if spans == expected:
                ranges[-1] = TileRange(first, moves, count + 1)
                continue
        ranges.append(TileRange(spans, [0] * len(spans), 1))
    return ranges


class _Region:
    """The program of the tiles that three ranges span."""

    def __init__(self, b: Builder, ranges: Sequence[TileRange]) -> None:
        self.ranges = ranges
        self.bindings: list[Fields] = []
        self.inner = b.inner(1)

    def bound(self, view: View, index: int, is_image: bool = True) -> View:
        """The tile's part of a tensor that the layers pass at `index`, or of its channels' constants."""
        strides = [view.strides[0] if is_image and view.shape[0] > 1 else 0, 0, 0, 0]
        view = view.sliced(0, 0, 1) if is_image else view
        for axis in range(3) if is_image else (2,):
            along = self.ranges[axis]
            strides[axis + 1] = along.moves[index] * view.strides[axis - 3]
            view = view.sliced(axis - 3, *along.spans[index][:2])
        return self._slot(view, strides)

    def _slot(self, view: View, strides: list[int]) -> View:
        self.bindings.append({"ref": view.ref, "stride": strides})
        return view._replace(slot=FIRST_ARRAY + len(self.bindings) - 1, offset=0)

    def weights(self, view: View, index: int, each: int) -> View:
        """Those of the tile's groups, which have `each` channels."""
        along = self.ranges[2]
        start, stop = (channel // each for channel in along.spans[index][:2])
        stride = along.moves[index] // each * view.strides[0]
        return self._slot(view.sliced(0, start, stop), [0, 0, 0, stride])

    def layer(self, layer: Layer, index: int) -> Layer:
        given, made = ([along.spans[i] for along in self.ranges] for i in (index, index + 1))
        padding = given[0].before, given[1].before, given[0].after, given[1].after
        # A tile holds the padding that is nearest to the image, as far as it reaches.
        top, left, bottom, right = map(min, layer.window.counted, padding)
        window = layer.window._replace(padding=padding, counted=(top, left, bottom, right))
        input, shape = [
            (y.stop - y.start, x.stop - x.start, c.stop - c.start) for y, x, c in (given, made)
        ]

        def pixels(view: View) -> View:
            return self.bound(view, index + 1)

        def channels(view: View) -> View:
            return self.bound(view, index + 1, False) if shape[2] < layer.shape[2] else view

        weights, zeros, other = layer.weights, layer.weight_zeros, layer.other
        if weights and layer.is_product and max(layer.group[1], shape[2]) < layer.shape[2]:
            weights = self.weights(weights, index + 1, layer.group[1])
        else:
            weights = weights and channels(weights)
        return layer._replace(
            window=window, input=input, shape=shape, weights=weights,
            weight_zeros=zeros and channels(zeros), other=other and pixels(other),
            epilogue=layer.epilogue.viewed(channels, pixels),
        )  # fmt: skip


def _regions(patches: Sequence[Patch]) -> Iterator[tuple[Patch, Sequence[TileRange]]]:
    for patch in patches:
        along = [_ranges(patch.layers, axis, size) for axis, size in enumerate(patch.tile)]
        yield from product([patch], product(*along))


def add_tiles(b: Builder, patches: Sequence[Patch], traffic: int) -> None:
    """One step for patches of the same images, which read and write `traffic` bytes in all."""
    images, regions, tasks = patches[0].source.shape[0], [], 0
    parts: dict[str, Step] = {}  # by label: the steps of all regions together, for profiles
    for (layers, _, source, target), ranges in _regions(patches):
        region, tiles = _Region(b, ranges), prod([along.tiles for along in ranges])
        inner, own = region.inner, [region.layer(layer, i) for i, layer in enumerate(layers)]
        lower(inner, own, region.bound(source, 0), region.bound(target, len(layers)))
        steps = []
        for step in inner.steps:
            part = parts.get(step.label) or Step(step.label, step.job, 1, 1, (), Work(tiles=0))
            work = part.work.beside(step.work, images * tiles)
            parts[step.label] = part._replace(kernels=(*part.kernels, *step.kernels), work=work)
            steps.append(step.fields() | {"phase": list(parts).index(step.label)})
        regions.append({
            "tasks": tiles, "across": ranges[1].tiles, "deep": ranges[2].tiles,
            "bindings": region.bindings, "binding_count": len(region.bindings),
            "steps": steps, "step_count": len(steps), "arena_bytes": inner.arena.size,
        })  # fmt: skip
        tasks += tiles
        b.need_scratch(inner.arena.size + inner.scratch_bytes)

    job = Job("tiles", {"regions": regions, "tasks_per_image": tasks})
    layers = [layer for patch in patches for layer in patch.layers]
    threads = b.threads_for("tiles", images * nanoseconds(b.target, layers))
    busiest = max((part.work for part in parts.values()), key=lambda work: work.multiply_adds)
    work = busiest._replace(bytes=traffic, read=0, tiles=1)
    used, label = [kernel for part in parts.values() for kernel in part.kernels], layers[0].label
    label, named = (label, list(parts.values())) if label else ("convolution", [])
    b.add(Step(label, job, images * tasks, threads, used, work, tuple(parts), named))
