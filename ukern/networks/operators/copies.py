"""Concat and Pad, which run as copies between slices. See `joins` for those that Concat is spared."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ...core.arrays import INT8, Array
from ...core.views import Shape, View
from ...quant import Quant
from ...steps.relayout import relayout
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site, coincide, memory_order
from ..scope import Operation, Scope
from ..tensors import RUN_TIME_TYPES, Name
from .axes import axes_of, axis_of, integers, untransposed_axes
from .base import OnnxOperator
from .conversions import quantise
from .numbers import TEXT
from .views import Identity

Widths = tuple[tuple[int, int], ...]  # before and after each axis


class Concat(OnnxOperator, reads="Concat"):
    axis: int
    types, keeps_rank, moves_elements = RUN_TIME_TYPES, True, True

    def __post_init__(self) -> None:
        if type(self.axis) is not int:  # onnx has no schema to check QLinearConcat's by
            raise ValueError(f"axis={self.axis!r} is not supported")

    def evaluate(self, c: Context, *parts: Array) -> Any:
        c.check_room(self.infer(*[part.shape for part in parts]))
        return np.concatenate(parts, self.axis)

    def infer(self, *parts: Shape) -> Shape:
        axis = axis_of(self.axis, len(parts[0]))
        first, *others = [(len(part), part[:axis], part[axis + 1 :]) for part in parts]
        if any(other != first for other in others):
            raise ValueError(f"they differ in more than axis {axis}")
        return *parts[0][:axis], sum(part[axis] for part in parts), *parts[0][axis + 1 :]

    def joined_axis(self, rank: int) -> int:
        return self.axis % rank

    def _apart(self, whole: View, parts: Sequence[View]) -> Iterator[tuple[View, View]]:
        """The parts that do not yet lie in the whole, each with its place there."""
        start = 0
        for part in parts:
            place = whole.sliced(self.axis, start, start := start + part.shape[self.axis])
            if not coincide(part, place):
                yield part, place

    def lower(self, site: Site, *parts: View) -> None:
        whole = parts[0].as_strided(site.shape(), parts[0].strides)
        if site.inputs_share_memory() and not any(self._apart(whole, parts)):
            site.alias(whole)
            return
        target = site.make(memory_order(max(parts, key=lambda view: view.nbytes)))
        for part, place in self._apart(target, parts):
            relayout(site.b, part, place)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.axis % len(result) != 0

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        fits = -len(perm) <= self.axis < len(perm)
        return node._replace(op=Concat(perm[self.axis])) if fits else None


def _widths(rank: int, pads: Array, given: Array | None) -> Widths:
    axes, flat = range(rank) if given is None else axes_of(integers(given), rank), integers(pads)
    if len(flat) != 2 * len(axes):
        raise ValueError(f"it has {len(flat)} pads for {len(axes)} axes")
    named = {axis: (flat[i], flat[i + len(axes)]) for i, axis in enumerate(axes)}
    return tuple(named.get(axis, (0, 0)) for axis in range(rank))


def _padded(shape: Shape, widths: Widths) -> Shape:
    return tuple(n + sum(width) for n, width in zip(shape, widths, strict=True))


def _mirrored(view: View, axis: int) -> View:
    strides = tuple([-s if a == axis else s for a, s in enumerate(view.strides)])
    return view.as_strided(view.shape, strides, (view.shape[axis] - 1) * view.strides[axis])


class Pad(OnnxOperator, reads="Pad"):
    """A convolution may absorb it. A negative width cuts."""

    mode: Any = "constant"
    _: KW_ONLY
    fill: float = 0
    widths: Widths = ()
    data_inputs, later_inputs, keeps_rank = 1, ("pads", "value"), True

    def __post_init__(self) -> None:
        if self.mode not in ("constant", "edge", "reflect", "wrap"):
            raise ValueError(f"mode={self.mode!r} is not supported")

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, dtype = o.input(0), s.dtype(o.input(0))
        op, fill = cls.parse(o), s.number(o.input(2), "constant_value", 0) + 128 * (dtype == INT8)
        pads, axes = s.parameter(o.input(1), "pads"), s.parameter(o.input(3), "axes")
        return s.add(o, op.having(fill=fill), s.operand(x), pads, axes, dtype=dtype)

    def evaluate(
        self, c: Context, x: Array, pads: Array, value: Any = None, axes: Any = None
    ) -> Any:
        """It cuts first, so what is cut off is never copied into a border."""
        widths = _widths(x.ndim, pads, axes)
        c.check_room(shape := _padded(x.shape, widths))
        if not x.ndim:
            return x
        spans = zip(x.shape, widths, strict=True)
        kept = x[tuple(slice(max(-a, 0), max(n + min(z, 0), 0)) for n, (a, z) in spans)]
        if self.mode != "constant":
            return np.pad(kept, np.maximum(widths, 0), self.mode)
        default = "" if x.dtype.kind in TEXT else 0
        y = np.full(shape, np.asarray(default if value is None else value, x.dtype).reshape(()))
        starts = [max(before, 0) for before, _ in widths]
        y[tuple(slice(at, at + n) for at, n in zip(starts, kept.shape, strict=True))] = kept
        return y

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, pads, axes = node.inputs
        widths = _widths(len(known.shapes[x]), known.values[pads], known.values.get(axes))
        op = self.having(widths=widths) if any(map(any, widths)) else Identity()
        return [node.becomes(op, x)]

    def infer(self, x: Shape) -> Shape:
        for n, (before, after) in zip(x, self.widths, strict=True):
            left, most = n + min(before, 0) + min(after, 0), max(before, after, 0)
            least = {"constant": 0, "edge": 1, "wrap": most, "reflect": most + 1}[self.mode]
            if self.mode == "constant":  # a cut may reach into the other side's border
                left = n + before + after
            if left < (least if most else 0):
                raise ValueError(f"pads of {before} and {after} are too wide in mode {self.mode}")
        return _padded(x, self.widths)

    def lower(self, site: Site, x: View) -> None:
        # Each frame is the one before with the borders of one more axis taken off.
        b, frames = site.b, [site.make(memory_order(x))]
        fill = b.constant(np.array([self.fill]).astype(x.dtype)).as_strided((), ())
        if any(
            n + min(a, 0) + min(z, 0) < 0 for n, (a, z) in zip(x.shape, self.widths, strict=True)
        ):
            relayout(b, fill.broadcast(site.shape()), frames[0])
            return
        for axis, (before, after) in enumerate(self.widths):
            x = x.sliced(axis, max(-before, 0), x.shape[axis] + min(after, 0))
            frames.append(frames[-1].sliced(axis, max(before, 0), max(before, 0) + x.shape[axis]))
        relayout(b, x, frames.pop())
        for axis, frame in reversed(list(enumerate(frames))):
            for side, width in zip((frame, _mirrored(frame, axis)), self.widths[axis], strict=True):
                if width <= 0:
                    continue
                border = side.sliced(axis, 0, width)
                origin = {
                    "constant": fill,
                    "edge": side.sliced(axis, width, width + 1),
                    "reflect": _mirrored(side.sliced(axis, width + 1, 2 * width + 1), axis),
                    "wrap": side.sliced(axis, x.shape[axis], x.shape[axis] + width),
                }[self.mode]
                relayout(b, origin.broadcast(border.shape), border)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return not any(self.widths[0])

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        axes = untransposed_axes(known, node.inputs[2], perm)
        return node.becomes(self, *node.inputs[:2], axes) if axes else None

    def after_quantisation(self, quant: Quant) -> Operator:
        return self.having(fill=int(quantise(self.fill, quant.scale, quant.zero_point)))
