"""Operators that pick elements, or replace them."""

from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..nodes import Context, Known, Node
from ..tensors import RUN_TIME_TYPES
from .axes import axis_of
from .base import OnnxOperator
from .numbers import is_whole
from .slices import sliced
from .views import Reshaped

SCATTERS: dict[str, Any] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _positions(indices: Array, length: int) -> Array:
    """Negative indices count from the end."""
    outside = indices[(indices < -length) | (indices >= length)]
    if outside.size:
        raise ValueError(f"the index {outside[0]} is outside an axis of length {length}")
    return np.where(indices < 0, indices.astype(np.int64) + length, indices)


class Gather(OnnxOperator, reads="Gather"):
    axis: int = 0
    data_inputs, types, later_inputs = 1, RUN_TIME_TYPES, ("indices",)
    moves_elements = picks_elements = True

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        axis = axis_of(self.axis, x.ndim)
        c.check_room(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
        return x[(slice(None),) * axis + (_positions(indices, x.shape[axis]),)]

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, indices = node.inputs
        shape = known.shapes[x]
        axis = axis_of(self.axis, len(shape))
        flat = _positions(known.values[indices], shape[axis]).ravel()
        steps = np.diff(flat)
        if (steps != steps[:1]).any():
            raise ValueError("its indices are not evenly spaced")
        span = int(flat[:1].sum()), flat.size, int(steps[0]) if steps.size else 1
        taken = node.part("taken", sliced(shape, {axis: span}), x)
        result = shape[:axis] + known.shapes[indices] + shape[axis + 1 :]
        return [taken, node.becomes(Reshaped(result), taken.output)]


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


class Trilu(OnnxOperator, reads="Trilu"):
    upper: int = 1

    def evaluate(self, c: Context, x: Array, k: Array | None = None) -> Any:
        diagonal = 0 if k is None else min(max(k.item(), -x.shape[-2]), x.shape[-1])
        return np.triu(x, diagonal) if self.upper else np.tril(x, diagonal)
