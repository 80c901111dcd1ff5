"""ONNX's rules for axes and sizes, which many operators share."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, broadcast_shape
from ..nodes import Known, Perm, has_sizes
from ..tensors import Name


def integers(value: Array) -> list[int]:
    if (value.dtype.kind != "i" and not has_sizes(value)) or value.ndim > 1:
        raise ValueError(f"{value.dtype} of shape {value.shape} is not a list of axes or sizes")
    return list(value.ravel().tolist())


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is outside rank {rank}")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ValueError(f"the axes {list(axes[:64])} repeat")
    return found


class Over(NamedTuple):
    """Some axes of a tensor whose rank may not be known yet."""

    named: tuple[int, ...] = ()
    start: int | None = None  # if given, they are all those from this one on

    def of(self, rank: int) -> tuple[int, ...]:
        if self.start is None:
            return tuple(sorted({axis_of(axis, rank) for axis in self.named}))
        return tuple(range(self.start if self.start >= 0 else axis_of(self.start, rank), rank))


SPATIAL = Over(start=2)


def untransposed_axes(known: Known, axes: Name, perm: Perm) -> Name | None:
    """A constant's axes, or all if it is left out, as they were before this transpose."""
    value = known.values.get(axes) if axes else np.arange(len(perm))
    if value is None or value.dtype.kind != "i" or not value.size:
        return None
    fits = value.min() >= -len(perm) and value.max() < len(perm)
    return known.constant((axes, perm, "axes"), np.asarray(np.array(perm)[value])) if fits else None


def broadcast(shape: Shape, *others: Shape) -> Shape:
    for other in others:
        if (both := broadcast_shape(shape, other)) is None:
            raise ValueError("they do not broadcast")
        shape = both
    return shape


def flattened(shape: Shape, axis: int) -> Shape:
    axis = axis if axis == len(shape) else axis_of(axis, len(shape))
    return prod(shape[:axis]), prod(shape[axis:])
