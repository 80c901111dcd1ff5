"""Runs links on one tile after another, through runtime/drivers/tiles.c."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from ...core.program import Builder, Step, Work, driver
from ...core.views import FIRST_ARRAY, View, ceil_div
from .links import Link, Operands
from .lowering import lower
from .schedule import Tile, nanoseconds


class Span(NamedTuple):
    """What one link reads along one axis of a tile."""

    start: int
    stop: int
    before: int  # pixels of padding
    after: int


class Run(NamedTuple):
    """Tiles in a row along one axis, which differ only in their place."""

    spans: list[Span]  # of the first: each link's input, and then the last one's output
    moves: list[int]  # how far each span moves to the next tile
    tiles: int


def _spans(links: Sequence[Link], axis: int, start: int, stop: int) -> list[Span]:
    """Follows a range of the output back through the links."""
    spans = [Span(start, stop, 0, 0)]
    for link in reversed(links):
        if axis == 2:
            given, made = link.group
            start, stop = start // made * given, ceil_div(stop, made) * given
            spans.append(Span(start, stop, 0, 0))
            continue
        window, extent = link.window, link.input[axis]
        low = start * window.stride[axis] - window.padding[axis]
        high = low + (stop - start - 1) * window.stride[axis] + window.reach(axis)
        start, stop = min(max(low, 0), extent), min(max(high, 0), extent)
        before = min(max(-low, 0), high - low)
        spans.append(Span(start, stop, before, high - low - before - (stop - start)))
    return spans[::-1]


def _runs(links: Sequence[Link], axis: int, size: int) -> list[Run]:
    extent, runs = links[-1].shape[axis], list[Run]()
    # A last block of channels narrower than a vector goes with the one before.
    starts = range(0, max(extent - 15 * (axis == 2), 1), size)
    for start in starts:
        spans = _spans(links, axis, start, extent if start == starts[-1] else start + size)
        if runs:
            first, moves, count = runs[-1]
            if count == 1:
                moves = [new.start - old.start for new, old in zip(spans, first, strict=True)]
            expected = [
                Span(s.start + count * move, s.stop + count * move, s.before, s.after)
                for s, move in zip(first, moves, strict=True)
            ]
            if spans == expected:
                runs[-1] = Run(first, moves, count + 1)
                continue
        runs.append(Run(spans, [0] * len(spans), 1))
    return runs


class _Region:
    """The program of the tiles that three runs span."""

    def __init__(self, b: Builder, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.bindings: list[Any] = []
        self.inner = Builder(1, b.choose)
        self.inner.keep = b.keep

    def bound(self, view: View, index: int, is_image: bool = True) -> View:
        """The tile's part of a tensor that the links pass at `index`, or of its channels' constants."""
        strides = [view.strides[0], 0, 0, 0] if is_image else [0] * 4
        view = view.sliced(0, 0, 1) if is_image else view
        for axis in range(3) if is_image else (2,):
            run = self.runs[axis]
            strides[axis + 1] = run.moves[index] * view.strides[axis - 3]
            view = view.sliced(axis - 3, *run.spans[index][:2])
        return self._slot(view, strides)

    def _slot(self, view: View, strides: list[int]) -> View:
        self.bindings.append((view.ref, strides))
        return view._replace(slot=FIRST_ARRAY + len(self.bindings) - 1, offset=0)

    def weights(self, view: View, index: int, each: int) -> View:
        """Those of the tile's groups, which have `each` channels."""
        run = self.runs[2]
        start, stop = (channel // each for channel in run.spans[index][:2])
        return self._slot(
            view.sliced(0, start, stop), [0, 0, 0, run.moves[index] // each * view.strides[0]]
        )

    def link(self, link: Link, index: int) -> Link:
        given, made = ([run.spans[i] for run in self.runs] for i in (index, index + 1))
        padding = given[0].before, given[1].before, given[0].after, given[1].after
        # A tile holds the padding that is nearest to the image, as far as it reaches.
        top, left, bottom, right = map(min, link.counted, padding)
        other, *constants = link.operands
        if made[2].stop - made[2].start < link.shape[2]:
            grouped = link.is_product and link.group[1] < link.shape[2] and constants[0]
            constants = [
                view
                and (
                    self.weights(view, index + 1, link.group[1])
                    if view is grouped
                    else self.bound(view, index + 1, False)
                )
                for view in constants
            ]
        sizes = [
            (y.stop - y.start, x.stop - x.start, c.stop - c.start) for y, x, c in (given, made)
        ]
        return link._replace(
            window=link.window._replace(padding=padding), input=sizes[0], shape=sizes[1],
            operands=Operands(other and self.bound(other, index + 1), *constants),
            counted=(top, left, bottom, right),
        )  # fmt: skip


def add_tiles(b: Builder, links: Sequence[Link], tile: Tile, source: View, target: View) -> None:
    images, regions = source.shape[0], []
    parts: dict[str, Step] = {}
    for runs in product(*[_runs(links, axis, size) for axis, size in enumerate(tile)]):
        region, tiles = _Region(b, runs), prod(run.tiles for run in runs)
        inner, own = region.inner, [region.link(link, i) for i, link in enumerate(links)]
        lower(inner, own, region.bound(source, 0), region.bound(target, len(links)))
        steps = []
        for step in inner.steps:
            part = parts.setdefault(step.label, Step(step.label, "", None, 1, 1, (), Work(tiles=0)))
            work = part.work.beside(step.work, images * tiles)
            parts[step.label] = part._replace(kernels=(*part.kernels, *step.kernels), work=work)
            phase = list(parts).index(step.label)
            steps.append((driver(step.driver), step.job, step.tasks, phase, step.multiplies))
        bindings = b.new("uk_binding[]", region.bindings)
        regions.append((
            tiles, runs[1].tiles, runs[2].tiles, bindings, len(bindings),
            b.new("uk_tile_step[]", steps), len(steps), inner.arena.size,
        ))  # fmt: skip
        b.need_scratch(inner.arena.size + inner.scratch_bytes)
        b.constant_bytes += inner.constant_bytes

    tasks = sum(region[0] for region in regions)
    job = b.new("uk_tiles_job *", (b.new("uk_region[]", regions), tasks))
    threads = b.threads_for("tiles", images * nanoseconds(links))
    busiest = max((part.work for part in parts.values()), key=lambda work: work.multiply_adds)
    work = busiest._replace(bytes=source.nbytes + target.nbytes, read=0, tiles=1)
    used = [kernel for part in parts.values() for kernel in part.kernels]
    layers = list(parts.values()) if links[0].stage.label else []
    label = links[0].stage.label or "convolution"
    b.add(Step(label, "tiles", job, images * tasks, threads, used, work, tuple(parts), layers))
