"""A convolution's weights: as they were given, and packed once for every image size."""

from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from ..core.arrays import FLOAT32, INT8, UINT8, Array, native
from ..core.bfloat16 import planned_dtype
from ..core.choices import Decision
from ..core.formats import Format, format_for
from ..core.kernels import Kernel
from ..core.methods import DEFAULT_METHOD, Method
from ..core.target import Target
from ..core.views import DType, Shape
from ..quant import largest_sum
from .products.weights import Layout, converted, flipped
from .requantising import Quants, Requantising, Totals, requantising
from .window import Window


class Weights(NamedTuple):
    values: Array  # (out, in / groups, height, width); floats of 16 bits stay so where they can
    bias: Array | None = None
    groups: int = 1
    quants: Quants | None = None
    window: Window = Window()  # its stride and dilation decide the packing
    planar: bool = False  # the images' channels will lie in planes
    method: Method = DEFAULT_METHOD
    may_grow: bool = True  # there is memory for a packing several times their size

    @property
    def dtype(self) -> DType:
        """The type that its values are computed in."""
        return FLOAT32 if self.values.itemsize == 2 else native(self.values.dtype)

    @property
    def format(self) -> Format:
        return format_for(self.dtype, self.dtype)

    def widened(self) -> "Weights":
        values = self.values.view(planned_dtype(self.values.dtype))
        return self._replace(values=converted(values, FLOAT32)) if values.itemsize == 2 else self

    def signed(self) -> tuple[Array, Array]:
        """8-bit values as int8, and each channel's zero point then."""
        assert self.quants
        zeros = self.quants.weight.zero_points - 128 * (self.values.dtype == UINT8)
        return flipped(self.values, INT8), np.full(len(self.values), zeros, np.int32)


class Points(NamedTuple):
    """What Winograd's algorithm needs beside the direct packing."""

    kept: Array | None  # the transformed weights, unless each call makes them
    # Of the guard: a pixel's norm is the sum of |value| * gain, and must lie between these bounds.
    gains: Array
    least: float
    most: float

    @property
    def nbytes(self) -> int:
        return self.gains.nbytes + (0 if self.kept is None else self.kept.nbytes)


class IntegerPoints(NamedTuple):
    """The same for 8-bit weights."""

    kernel: Kernel  # that they are laid out for
    data: Array

    @property
    def nbytes(self) -> int:
        return self.data.nbytes


class Packing(NamedTuple):
    """What an algorithm's `pack` makes."""

    data: Array
    layout: Layout | None = None  # if it is a product's operand
    parts: int = 1  # 8-bit weights, less their zero point, are the sum of this many int8 values
    whole_rows: bool = False  # a run of K is a row of taps, and not one tap's channels
    points: Points | IntegerPoints | None = None


@dataclass(frozen=True, eq=False)
class Filter:
    algorithms: tuple[str, ...]  # those that can read the packing, the general one first
    packing: Packing
    shape: Shape
    dtype: DType
    groups: int
    window: Window
    planar: bool
    method: Method
    bias: Array
    quants: Quants | None
    totals: Totals | None
    decisions: list[Decision]
    phases: tuple["Filter", ...] = ()  # these hold a transposed convolution's weights
    # Copies with other quants share it, so each is worked out once for all image sizes.
    _requantised: dict[tuple[Quants, Target], Requantising] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        points = self.packing.points
        own = self.packing.data.nbytes + self.bias.nbytes + (points.nbytes if points else 0)
        return own + sum([phase.nbytes for phase in self.phases])

    @property
    def format(self) -> Format:
        return format_for(self.dtype, self.dtype)

    def requantising(self, target: Target) -> Requantising:
        quants = self.quants
        assert quants and self.totals
        if (quants, target) not in self._requantised:
            largest_sum(prod(self.shape[1:]), UINT8, quants.input, self.dtype, quants.weight)
            self._requantised[quants, target] = requantising(target, quants, self.bias, self.totals)
        return self._requantised[quants, target]
