"""Operators that combine elements along axes."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from ...core.arrays import Array
from ..nodes import Context
from ..scope import Operation
from .axes import axis_of, integers
from .base import OnnxOperator
from .numbers import wide

Axes = tuple[int, ...]


def _range(x: Array) -> tuple[Any, Any]:
    """The maximum of no elements is the first of these, and their minimum the second."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


REDUCTIONS: dict[str, Callable[[Array, Axes], Any]] = {
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.square(x, dtype=np.float64).sum(axes)),
    "ReduceMax": lambda x, axes: x.max(axes, initial=_range(x)[0]),
    "ReduceMin": lambda x, axes: x.min(axes, initial=_range(x)[1]),
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, axes: np.square(x).sum(axes),
}


class Reduction(OnnxOperator, reads=" ".join(REDUCTIONS)):
    keepdims: int = 1
    noop_with_empty_axes: int = 0
    _: KW_ONLY
    function: str = ""
    data_inputs, later_inputs = 1, ("axes",)

    @classmethod
    def parse(cls, o: Operation) -> Self:
        """Runtimes read other values of the flags differently."""
        flags = o.expect("keepdims", 1, 0), o.expect("noop_with_empty_axes", 0, 1)
        return cls(*flags, function=o.type)

    def reduce(self, x: Array, axes: Axes) -> Any:
        return REDUCTIONS[self.function](x, axes)

    def evaluate(self, c: Context, x: Array, axes: Array | None = None) -> Any:
        named = () if axes is None else tuple({axis_of(axis, x.ndim) for axis in integers(axes)})
        over = named if named or self.noop_with_empty_axes else tuple(range(x.ndim))
        y = self.reduce(wide(x), over)
        return np.expand_dims(y, over) if self.keepdims else y


class ArgExtreme(OnnxOperator, reads="ArgMax ArgMin"):
    largest: bool
    axis: int
    keepdims: bool
    last: bool  # of equal elements

    @classmethod
    def parse(cls, o: Operation) -> Self:
        axis, last = o.attrs.pop("axis", 0), bool(o.attrs.pop("select_last_index", 0))
        return cls(o.type == "ArgMax", axis, bool(o.expect("keepdims", 1, 0)), last)

    def evaluate(self, c: Context, x: Array) -> Any:
        axis, find = axis_of(self.axis, x.ndim), np.argmax if self.largest else np.argmin
        at = find(wide(np.flip(x, axis) if self.last else x), axis, keepdims=self.keepdims)
        return x.shape[axis] - 1 - at if self.last else at


class CumSum(OnnxOperator, reads="CumSum"):
    exclusive: int = 0
    reverse: int = 0

    def evaluate(self, c: Context, x: Array, axis: Array) -> Any:
        along, step = axis_of(axis.item(), x.ndim), -1 if self.reverse else 1
        rows = np.moveaxis(wide(x), along, 0)[::step]
        sums = rows.cumsum(0, rows.dtype)
        if self.exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[::step], 0, along)
