"""Operators that pick elements, or replace them."""

from collections.abc import Callable
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import ceil_div
from ..sizes import Integers, axes_of, axis_of, integers
from .casts import is_whole
from .context import Context

SCATTERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def _positions(indices: Array, length: int) -> Array:
    """Negative indices count from the end."""
    outside = indices[(indices < -length) | (indices >= length)]
    if outside.size:
        raise ValueError(f"the index {outside[0]} is outside an axis of length {length}")
    return np.where(indices < 0, indices.astype(np.int64) + length, indices)


def gather(c: Context, x: Array, indices: Array, axis: int = 0) -> Any:
    axis = axis_of(axis, x.ndim)
    c.check_room(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    return x[(slice(None),) * axis + (_positions(indices, x.shape[axis]),)]


def gather_elements(c: Context, x: Array, indices: Array, axis: int = 0) -> Any:
    axis = axis_of(axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError("its indices do not have the rank of its data")
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = _positions(indices, x.shape[axis])
    return x[tuple(places)]


def scatter(c: Context, x: Array, indices: Array, updates: Array, reduction: str = "none") -> Any:
    depth = indices.shape[-1]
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


def _span(length: int, start: int, end: int, step: int) -> slice:
    """Python's own rule, except that going backward, a start before the axis is its first element."""
    return slice(max(start, -length), end, step)


def slice_(
    c: Context, x: Array, starts: Integers, ends: Integers, axes: Integers | None = None,
    steps: Integers | None = None,
) -> Any:  # fmt: skip
    firsts, lasts = integers(starts), integers(ends)
    named = axes_of(range(len(firsts)) if axes is None else integers(axes), x.ndim)
    strides = [1] * len(firsts) if steps is None else integers(steps)
    if not len(firsts) == len(lasts) == len(named) == len(strides):
        raise ValueError("its starts, ends, axes and steps differ in length")
    spans = [slice(None)] * x.ndim
    for axis, *bounds in zip(named, firsts, lasts, strides, strict=True):
        spans[axis] = _span(x.shape[axis], *bounds)
    return x[tuple(spans)]


def split_(
    c: Context, x: Array, split: Integers | None = None, axis: int = 0, num_outputs: int = 0
) -> list[Array]:
    length = x.shape[axis_of(axis, x.ndim)]
    if split is not None:
        sizes = integers(split)
    else:
        each = ceil_div(length, c.outputs)
        # Only with `num_outputs` may the last part be shorter.
        sizes = [each] * (c.outputs - 1) + [
            length - each * (c.outputs - 1) if num_outputs else each
        ]
    counts = {len(sizes), c.outputs, num_outputs or c.outputs}
    if len(counts) > 1 or sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"an axis of {length} does not split into {c.outputs} of {sizes[:64]}")
    return np.split(x, list(accumulate(sizes[:-1])), axis)


def triangle(c: Context, x: Array, k: Array | None = None, upper: int = 1) -> Any:
    rows, columns = x.shape[-2], x.shape[-1]
    diagonal = 0 if k is None else min(max(k.item(), -rows), columns)
    return np.triu(x, diagonal) if upper else np.tril(x, diagonal)


OPERATORS: dict[str, Callable[..., Any]] = {
    "Gather": gather,
    "GatherElements": gather_elements,
    "ScatterND": scatter,
    "Slice": slice_,
    "Split": split_,
    "Trilu": triangle,
}
