"""Views: where an array lies in a program, and the shape arithmetic on that."""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._native import lib
from .sizes import bound, larger, typical

ARENA: int = lib.UK_SLOT_ARENA
FIRST_ARRAY: int = lib.UK_SLOT_ARRAYS

Shape = tuple[int, ...]
DType = np.dtype[Any]
# A count, then one byte stride for each operand.
Axis = tuple[int, ...]


class View(NamedTuple):
    slot: int  # the arena, one of a call's arrays, or if negative a constant
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType

    @property
    def ref(self) -> tuple[int, int]:
        """As a uk_ref."""
        return self.slot, self.offset

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def as_strided(self, shape: Shape, strides: Shape, shift: int = 0) -> "View":
        # Planning makes thousands of these, and the generated constructor takes twice as long.
        return tuple.__new__(View, (self.slot, self.offset + shift, shape, strides, self.dtype))

    def transposed(self, axes: Sequence[int]) -> "View":
        shape, strides = self.shape, self.strides
        return self.as_strided(tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]))

    @property
    def mT(self) -> "View":
        """With the last two axes exchanged."""
        shape, strides = self.shape, self.strides
        return self.as_strided(shape[:-2] + shape[:-3:-1], strides[:-2] + strides[:-3:-1])

    def with_axis(self, at: int) -> "View":
        """With one more axis, of length 1, before this one."""
        shape, strides, size = self.shape, self.strides, self.dtype.itemsize
        return self.as_strided((*shape[:at], 1, *shape[at:]), (*strides[:at], size, *strides[at:]))

    def sliced(self, axis: int, start: int, stop: int) -> "View":
        shape = list(self.shape)
        shape[axis] = stop - start
        return self.as_strided(tuple(shape), self.strides, start * self.strides[axis])

    def broadcast(self, shape: Shape) -> "View":
        if shape == self.shape:
            return self
        own = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self.as_strided(shape, (0,) * (len(shape) - len(own)) + tuple(own))

    def extent(self) -> tuple[int, int]:
        """The lowest byte and one past the highest, from the first element."""
        low, high = 0, self.dtype.itemsize
        for count, stride in zip(self.shape, self.strides, strict=True):
            if count == 0:
                return 0, 0
            if stride < 0:
                low += (count - 1) * stride
            else:
                high += (count - 1) * stride
        return low, high


def held(view: View) -> View:
    """Without the repeats that broadcasting adds."""
    if 0 not in view.strides:
        return view
    shape = tuple([n if s else min(n, 1) for n, s in zip(view.shape, view.strides, strict=True)])
    return view.as_strided(shape, view.strides)


def at_most(view: View) -> View:
    """With the largest of its free sizes."""
    return view.as_strided(tuple(map(bound, view.shape)), tuple(map(bound, view.strides)))


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    strides = []
    for count in reversed(shape):
        strides.append(itemsize)
        itemsize *= count
    return tuple(reversed(strides))


def broadcast_shape(a: Shape, b: Shape) -> Shape | None:
    """None if they do not broadcast. Unlike np.broadcast_shapes, it takes any rank and size."""
    if a == b:
        return a
    pairs = list(zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]
    if any(1 != m != n != 1 for m, n in pairs):
        return None
    return tuple(n if m == 1 else m for m, n in pairs)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return -(-a // b) * b


def even(extent: int, most: int, unit: int = 1) -> int:
    """The length of equal pieces of about `most` or less, in whole units."""
    pieces = ceil_div(extent, larger(most // unit, 1) * unit)
    return round_up(ceil_div(extent, pieces), unit) if pieces else unit


def merge_axes(views: Sequence[View]) -> tuple[list[Axis], list[int]]:
    """The fewest loops that visit equally shaped views together, and the offsets to start from.

    The loops go forward through the first view, outermost first. Axes of length 1 are dropped.
    """
    offsets = [view.offset for view in views]
    axes = []
    for axis in zip(views[0].shape, *[view.strides for view in views], strict=True):
        count = axis[0]
        if count == 1:
            continue
        if axis[1] < 0:
            offsets = [at + (count - 1) * s for at, s in zip(offsets, axis[1:], strict=True)]
            axis = (count, *[-s for s in axis[1:]])
        axes.append(axis)
    axes.sort(key=lambda axis: typical(axis[1]))

    merged = axes[:1]
    for axis in axes[1:]:
        inner = merged[-1]
        if axis[1] == inner[0] * inner[1] and list(axis[2:]) == [inner[0] * s for s in inner[2:]]:
            merged[-1] = (axis[0] * inner[0], *inner[1:])
        else:
            merged.append(axis)
    merged.reverse()
    return merged, offsets
