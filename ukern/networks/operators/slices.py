"""Operators that take evenly spaced elements, which a change of strides does."""

from itertools import accumulate
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.sizes import larger, smaller
from ...core.views import Shape, View, ceil_div
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import RUN_TIME_TYPES, Name
from .axes import axes_of, axis_of, integers, untransposed_axes
from .base import OnnxOperator
from .views import Identity

Span = tuple[int, int, int]  # the first index, the count and the step


class Sliced(Operator):
    """What every slicing becomes once shapes are known."""

    spans: dict[int, Span]  # by axis; the other axes stay whole

    def infer(self, x: Shape) -> Shape:
        return tuple(self.spans[axis][1] if axis in self.spans else n for axis, n in enumerate(x))

    def output_view(self, x: View, shape: Shape) -> View:
        strides, shift = list(x.strides), 0
        for axis, (first, _, step) in self.spans.items():
            shift += first * strides[axis]
            strides[axis] *= step
        return x.as_strided(shape, tuple(strides), shift)

    def lower(self, site: Site, x: View) -> None:
        site.alias(self.output_view(x, site.shape()))

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in self.spans


def sliced(shape: Shape, spans: dict[int, Span]) -> Operator:
    cuts = {axis: span for axis, span in spans.items() if span != (0, shape[axis], 1)}
    return Sliced(cuts) if cuts else Identity()


def _span(length: int, start: int, end: int, step: int) -> Span:
    """Unlike Python, ONNX goes backward from the first element if the start lies before it."""
    if not step:
        raise ValueError("a step is zero")
    last = length - (step < 0)
    start = smaller(larger(start + length * (start < 0), 0), last)
    end = smaller(larger(end + length * (end < 0), -(step < 0)), last)
    count = larger(ceil_div(end - start, step) if step > 0 else ceil_div(start - end, -step), 0)
    return larger(start, 0), count, step if step == 1 or count > 1 else 1


def _spans(
    shape: Shape, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> dict[int, Span]:
    firsts, lasts = integers(starts), integers(ends)
    named = axes_of(range(len(firsts)) if axes is None else integers(axes), len(shape))
    strides = [1] * len(firsts) if steps is None else integers(steps)
    if not len(firsts) == len(lasts) == len(named) == len(strides):
        raise ValueError("its starts, ends, axes and steps differ in length")
    each = zip(named, firsts, lasts, strides, strict=True)
    return {axis: _span(shape[axis], *bounds) for axis, *bounds in each}


class Slice(OnnxOperator, reads="Slice"):
    data_inputs, types, later_inputs = 1, RUN_TIME_TYPES, ("starts", "ends", "axes", "steps")
    keeps_rank = moves_elements = picks_elements = True

    def evaluate(self, c: Context, x: Array, *parameters: Array | None) -> Any:
        cuts = [slice(None)] * x.ndim
        for axis, (first, count, step) in _spans(x.shape, *parameters).items():
            end = first + count * step
            cuts[axis] = slice(first, end if end >= 0 else None, step)
        return x[tuple(cuts)]

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, *parameters = node.inputs
        shape = known.shapes[x]
        return [node.becomes(sliced(shape, _spans(shape, *map(known.values.get, parameters))), x)]

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        named = len(node.inputs) > 3 and node.inputs[3]
        axes = named and untransposed_axes(known, named, perm)
        return node.becomes(self, *node.inputs[:3], axes, *node.inputs[4:]) if axes else None


class Split(OnnxOperator, reads="Split"):
    """On data, each output has a node of its own."""

    axis: int = 0
    num_outputs: int = 0  # only with this may the last part be shorter
    later_inputs = ("split",)

    def sizes(self, length: int, count: int, split: Array | None) -> list[int]:
        each = ceil_div(length, count)
        last = length - each * (count - 1) if self.num_outputs else each
        sizes = [each] * (count - 1) + [last] if split is None else integers(split)
        counts = {len(sizes), count, self.num_outputs or count}
        if len(counts) > 1 or sum(sizes) != length or min(sizes) < 0:
            raise ValueError(f"an axis of {length} does not split into {count} of {sizes[:64]}")
        return sizes

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        op, count, dtype = cls.parse(o), len(o.outputs), s.dtype(o.input(0))
        inputs = s.operand(o.input(0)), s.parameter(o.input(1), "split")
        return [s.add(o, SplitPart(op, i, count), *inputs, dtype=dtype) for i in range(count)]

    def evaluate(self, c: Context, x: Array, split: Array | None = None) -> Any:
        sizes = self.sizes(x.shape[axis_of(self.axis, x.ndim)], c.outputs, split)
        return np.split(x, list(accumulate(sizes[:-1])), self.axis)


class SplitPart(Operator):
    whole: Split
    index: int
    count: int
    data_inputs = 1
    keeps_rank = moves_elements = picks_elements = True

    @property
    def name(self) -> str:
        return self.whole.name

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, split = node.inputs
        shape = known.shapes[x]
        axis = axis_of(self.whole.axis, len(shape))
        sizes = self.whole.sizes(shape[axis], self.count, known.values.get(split))
        span = sum(sizes[: self.index]), sizes[self.index], 1
        return [node.becomes(sliced(shape, {axis: span}), x)]

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        if not -len(perm) <= self.whole.axis < len(perm):
            return None
        return node._replace(op=self.having(whole=self.whole.having(axis=perm[self.whole.axis])))
