"""Operators that pick elements, or replace them."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import ceil_div
from ..nodes import Context
from .axes import axes_of, axis_of, integers
from .base import OnnxOperator
from .numbers import is_whole

SCATTERS: dict[str, Any] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _positions(indices: Array, length: int) -> Array:
    """Negative indices count from the end."""
    outside = indices[(indices < -length) | (indices >= length)]
    if outside.size:
        raise ValueError(f"the index {outside[0]} is outside an axis of length {length}")
    return np.where(indices < 0, indices.astype(np.int64) + length, indices)


class Gather(OnnxOperator, reads="Gather"):
    axis: int = 0

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        axis = axis_of(self.axis, x.ndim)
        c.check_room(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
        return x[(slice(None),) * axis + (_positions(indices, x.shape[axis]),)]


class GatherElements(OnnxOperator, reads="GatherElements"):
    axis: int = 0

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        axis = axis_of(self.axis, x.ndim)
        if indices.ndim != x.ndim:
            raise ValueError("its indices do not have the rank of its data")
        places: list[Array] = list(np.indices(indices.shape, sparse=True))
        places[axis] = _positions(indices, x.shape[axis])
        return x[tuple(places)]


class ScatterND(OnnxOperator, reads="ScatterND"):
    reduction: str = "none"

    def evaluate(self, c: Context, x: Array, indices: Array, updates: Array) -> Any:
        depth, reduction = indices.shape[-1], self.reduction
        if depth > x.ndim or updates.shape != indices.shape[:-1] + x.shape[depth:]:
            raise ValueError("its updates do not fit its indices and its data")
        rows = np.zeros(indices.shape[:-1], np.int64)
        for axis, length in enumerate(x.shape[:depth]):
            rows = rows * length + _positions(indices[..., axis], length)
        y = x.copy().reshape(prod(x.shape[:depth]), *x.shape[depth:])
        if reduction == "none":
            y[rows] = updates
        elif reduction in SCATTERS:
            SCATTERS[reduction].at(y, rows, updates)
        elif reduction == "mean":
            whole = is_whole(x.dtype)
            y = y.astype(object if whole else np.float64)  # so that no sum overflows
            np.add.at(y, rows, updates.astype(y.dtype))
            counts = np.bincount(rows.ravel(), minlength=len(y)).astype(y.dtype) + 1
            y = (y.T // counts if whole else y.T / counts).T
        else:
            raise ValueError(f"reduction={reduction!r} is not supported")
        return y.reshape(x.shape)


class Slice(OnnxOperator, reads="Slice"):
    later_inputs = "starts", "ends", "axes"

    def evaluate(
        self, c: Context, x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None
    ) -> Any:
        firsts, lasts = integers(starts), integers(ends)
        named = axes_of(range(len(firsts)) if axes is None else integers(axes), x.ndim)
        strides = [1] * len(firsts) if steps is None else integers(steps)
        if not len(firsts) == len(lasts) == len(named) == len(strides):
            raise ValueError("its starts, ends, axes and steps differ in length")
        spans = [slice(None)] * x.ndim
        for axis, start, end, step in zip(named, firsts, lasts, strides, strict=True):
            # Unlike Python, ONNX goes backward from the first element if the start lies before it.
            spans[axis] = slice(max(start, -x.shape[axis]), end, step)
        return x[tuple(spans)]


class Split(OnnxOperator, reads="Split"):
    axis: int = 0
    num_outputs: int = 0  # only with this may the last part be shorter
    later_inputs = ("split",)

    def evaluate(self, c: Context, x: Array, split: Array | None = None) -> Any:
        length = x.shape[axis_of(self.axis, x.ndim)]
        each = ceil_div(length, c.outputs)
        last = length - each * (c.outputs - 1) if self.num_outputs else each
        sizes = [each] * (c.outputs - 1) + [last] if split is None else integers(split)
        counts = {len(sizes), c.outputs, self.num_outputs or c.outputs}
        if len(counts) > 1 or sum(sizes) != length or min(sizes) < 0:
            raise ValueError(f"an axis of {length} does not split into {c.outputs} of {sizes[:64]}")
        return np.split(x, list(accumulate(sizes[:-1])), self.axis)


class Trilu(OnnxOperator, reads="Trilu"):
    upper: int = 1

    def evaluate(self, c: Context, x: Array, k: Array | None = None) -> Any:
        diagonal = 0 if k is None else min(max(k.item(), -x.shape[-2]), x.shape[-1])
        return np.triu(x, diagonal) if self.upper else np.tril(x, diagonal)
