"""Operators that move blocks of pixels into the channels, or out of them."""

from typing import Any

from ...core.arrays import Array
from ...core.views import Shape, View
from ...steps.relayout import relayout
from ..nodes import Context, Perm
from ..placement import Site, memory_order, reshaped
from ..tensors import RUN_TIME_TYPES
from .base import OnnxOperator


class DepthToSpace(OnnxOperator, reads="DepthToSpace"):
    """A transpose of six axes: the channels are three, and the height and the width two each."""

    blocksize: int
    mode: str = "DCR"
    types, keeps_rank, itemwise, moves_elements = RUN_TIME_TYPES, True, True, True

    def __post_init__(self) -> None:
        if self.mode not in ("DCR", "CRD") or self.blocksize < 1:
            raise ValueError(f"mode={self.mode!r} with blocksize={self.blocksize} is not supported")

    def deep_axes(self, n: int, c: int, h: int, w: int) -> tuple[Shape, Perm]:
        """The six axes of the deep tensor, and their order in the wide one."""
        size = self.blocksize
        if self.mode == "DCR":
            return (n, size, size, c // size**2, h, w), (0, 3, 4, 1, 5, 2)
        return (n, c // size**2, size, size, h, w), (0, 1, 4, 2, 5, 3)

    def axes(self, x: Shape) -> tuple[Shape, Perm]:
        """The six axes of the input, and their order in the result."""
        return self.deep_axes(*x)

    def infer(self, x: Shape) -> Shape:
        size = self.blocksize
        if len(x) != 4 or x[1] % size**2:
            raise ValueError(f"it needs images whose channels are a multiple of {size**2}")
        return x[0], x[1] // size**2, x[2] * size, x[3] * size

    def evaluate(self, c: Context, x: Array) -> Any:
        shape, (six, order) = self.infer(x.shape), self.axes(x.shape)
        return x.reshape(six).transpose(order).reshape(shape)

    def lower(self, site: Site, x: View) -> None:
        six, order = self.axes(x.shape)
        source = reshaped(x, six)
        target = reshaped(site.make(memory_order(x)), tuple(six[axis] for axis in order))
        assert source and target, "strides can always split an axis"
        relayout(site.b, source.transposed(order), target)


class SpaceToDepth(DepthToSpace, reads="SpaceToDepth"):
    def axes(self, x: Shape) -> tuple[Shape, Perm]:
        six, order = self.deep_axes(*self.infer(x))
        return tuple(six[axis] for axis in order), tuple(map(order.index, range(6)))

    def infer(self, x: Shape) -> Shape:
        size = self.blocksize
        if len(x) != 4 or x[2] % size or x[3] % size:
            raise ValueError(f"it needs images whose sides are multiples of {size}")
        return x[0], x[1] * size**2, x[2] // size, x[3] // size
