"""Operators that measure a tensor, state one, make one from sizes, or repeat one."""

from dataclasses import KW_ONLY
from math import ceil, prod
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...core.sizes import larger
from ...core.views import Shape, View, ceil_div
from ...steps.relayout import relayout
from ..counting import Counting
from ..nodes import Context, Known, Node, Operator, has_sizes
from ..placement import Site, memory_order, reshaped
from ..scope import Operation, Scope
from ..tensors import RUN_TIME_TYPES, Name
from .axes import broadcast, integers
from .base import OnnxOperator
from .numbers import is_whole
from .views import Identity

LITERALS = {"value_float": FLOAT32, "value_floats": FLOAT32, "value_int": "i8", "value_ints": "i8"}


class ShapeOf(OnnxOperator, reads="Shape"):
    start: int = 0
    end: int | None = None

    def measure(self, shape: Shape) -> Any:
        return shape[self.start : self.end]

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        return inputs[0] in s.constants

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        return s.plan(cls.parse(o), o.inputs, [np.dtype(np.int64)], o.label)

    def evaluate(self, c: Context, x: Array) -> Any:
        return self.measure(x.shape)

    def specialise(self, node: Node, known: Known) -> list[Node]:
        sizes = np.array(self.measure(known.shapes[node.inputs[0]]), object)
        if has_sizes(sizes):
            known.values.free[node.output] = node.dtype
        known.constant(node.output, sizes if has_sizes(sizes) else sizes.astype(np.int64))
        return []


class Size(ShapeOf, reads="Size"):
    def measure(self, shape: Shape) -> Any:
        return prod(shape)


class Constant(OnnxOperator, reads="Constant"):
    checked_by_onnx = False  # it would copy the tensor, and look for external data by itself

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        if len(o.attrs) != 1 or not o.attrs.keys() <= {"value", *LITERALS}:
            raise ValueError(f"the attributes {list(o.attrs)} are not supported")
        kind, value = o.attrs.popitem()
        if kind == "value" and not isinstance(value, np.ndarray):
            raise ValueError("its value is not a tensor")
        return s.new_constant(value, LITERALS.get(kind))


class ConstantOfShape(OnnxOperator, reads="ConstantOfShape"):
    value: Array | None = None

    def evaluate(self, c: Context, shape: Array) -> Any:
        c.check_room(lengths := integers(shape))
        return np.full(lengths, 0 if self.value is None else self.value.reshape(()), c.dtype)

    def of_free_shape(self, node: Node, known: Known) -> list[Node]:
        value = np.asarray(0 if self.value is None else self.value, node.dtype).reshape(())
        return [node.becomes(Expand(), known.constant((node.output, "value"), value), *node.inputs)]


class EyeLike(OnnxOperator, reads="EyeLike"):
    k: int = 0
    dtype: int = 0  # the context has the type that this names

    def evaluate(self, c: Context, x: Array) -> Any:
        if x.ndim != 2:
            raise ValueError("it needs a matrix")
        c.check_room(x.shape)
        return np.eye(x.shape[0], x.shape[1], self.k, c.dtype)


class Range(OnnxOperator, reads="Range"):
    stash_type: int = 1  # floats are computed in float64, which is wider than any that this names

    def evaluate(self, c: Context, start: Array, limit: Array, delta: Array) -> Any:
        whole = is_whole(c.dtype)
        first, end, step = ((int if whole else float)(x.item()) for x in (start, limit, delta))
        if not step:
            raise ValueError("its delta is zero")
        count = ceil_div(int(end - first), int(step)) if whole else ceil((end - first) / step)
        c.check_room([max(count, 0)])
        return first + np.arange(max(count, 0)) * step

    def of_free_shape(self, node: Node, known: Known) -> list[Node]:
        first, end, step = (known.values[name].item() for name in node.inputs)
        count = ceil_div(end - first, step) if step > 0 else ceil_div(first - end, -step)
        return [node.becomes(Counting((larger(count, 0),), (), first, step))]


class Expand(OnnxOperator, reads="Expand"):
    data_inputs, types, later_inputs = 1, RUN_TIME_TYPES, ("shape",)
    keeps_rank = moves_elements = True

    def evaluate(self, c: Context, x: Array, shape: Array) -> Any:
        c.check_room(whole := broadcast(x.shape, tuple(integers(shape))))
        return np.broadcast_to(x, whole).copy()

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, shape = node.inputs
        whole = broadcast(known.shapes[x], tuple(integers(known.values[shape])))
        if min(whole, default=0) < 0:
            raise ValueError(f"the shape {whole} has a negative size")
        return [node.becomes(Identity() if whole == known.shapes[x] else Expanded(whole), x)]


class Expanded(Operator):
    """A view with strides of 0."""

    shape: Shape

    def infer(self, x: Shape) -> Shape:
        return self.shape

    def lower(self, site: Site, x: View) -> None:
        site.alias(x.broadcast(site.shape()))

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) == len(shapes[0])


class Tile(OnnxOperator, reads="Tile"):
    _: KW_ONLY
    counts: Shape = ()
    data_inputs, types, later_inputs = 1, RUN_TIME_TYPES, ("repeats",)
    keeps_rank = moves_elements = True

    def evaluate(self, c: Context, x: Array, repeats: Array) -> Any:
        c.check_room(self.having(counts=integers(repeats)).infer(x.shape))
        return np.tile(x, integers(repeats))

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, repeats = node.inputs
        return [node.becomes(self.having(counts=tuple(integers(known.values[repeats]))), x)]

    def infer(self, x: Shape) -> Shape:
        if len(self.counts) != len(x):
            raise ValueError(f"it has {len(self.counts)} repeats for {len(x)} axes")
        if min(self.counts, default=0) < 0:
            raise ValueError(f"the repeats {self.counts} are negative")
        return tuple(n * count for n, count in zip(x, self.counts, strict=True))

    def lower(self, site: Site, x: View) -> None:
        pairs = tuple(n for pair in zip(self.counts, x.shape, strict=True) for n in pair)
        strides = tuple(s for stride in x.strides for s in (0, stride))
        target = reshaped(site.make(memory_order(x)), pairs)
        assert target, "strides can always split an axis"
        relayout(site.b, x.as_strided(pairs, strides), target)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.counts[0] == 1
