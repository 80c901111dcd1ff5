"""The two sides of a product."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import INT32, UINT8, Array
from ...core.formats import Format, format_for, rounded_format, widening_format
from ...core.views import View
from ...quant import LiveQuant, Quant


class Panels(NamedTuple):
    """The widths, in columns, of a packed operand's panels."""

    width: int
    tails: tuple[int, ...]  # of the narrower ones after those; the last may not be full
    group: int  # values of K that lie side by side in a column


class Image(NamedTuple):
    """Makes each row of an operand the window of one pixel: runs of K at these offsets."""

    offsets: tuple[int, ...]
    width: int  # pixels in a row of the image
    jump: int  # bytes from the end of one row to the start of the next
    skipped: int = 0  # runs of the other operand's K that come before these


class Narrow(NamedTuple):
    """What packing has proved of 8-bit weights: see narrow.py."""

    steps: int = 0
    excess: View | None = None


class Operand(NamedTuple):
    """One side, as (batch..., M or N, K). The two are alike, so that the planner can swap them."""

    view: View
    panels: Panels | None = None
    image: Image | None = None
    padded: bool = False  # its rows may be read up to a whole group of K
    quant: Quant | None = None
    sums: View | None = None  # of each row, as int8 values, if they are known
    tiled: bool = False  # it may be one tile of an image
    rounded: bool = False  # the kernel takes it as bfloat16, and the other side too
    guarded: bool = False  # and they must keep their subnormals: see UK_LEAST_BF16
    has_tiny: bool = False  # its panels hold a bfloat16 below that
    live: LiveQuant | None = None  # has the numbers in place of `quant`, on both sides or neither
    narrow: Narrow = Narrow()

    @property
    def length(self) -> int:
        return self.view.shape[-2]

    @property
    def matrix_bytes(self) -> int:
        return self.length * self.view.shape[-1] * self.view.dtype.itemsize

    @property
    def runs_along_k(self) -> bool:
        view = self.view
        return view.shape[-1] <= 1 or view.strides[-1] == view.dtype.itemsize

    @property
    def runs_across_k(self) -> bool:
        view = self.view
        return view.shape[-2] == 1 or view.strides[-2] == view.dtype.itemsize

    @property
    def to_signed(self) -> int:
        """The XOR that makes its bytes int8."""
        return 0x80 if self.view.dtype == UINT8 else 0

    @property
    def signed_zeros(self) -> Array:
        """Its zero points, once its bytes are int8."""
        zeros = self.quant.zero_points if self.quant else np.zeros(1, INT32)
        return zeros - self.to_signed

    @property
    def varies(self) -> bool:
        """Whether its rows differ in their scales or zero points."""
        return self.live.varies if self.live else bool(self.quant and self.quant.channels > 1)

    def has_zero_point(self, shift: int) -> bool:
        """Whether it may have one, where its bytes are taken as int8 plus `shift`."""
        if self.live:
            return self.live.known != self.to_signed - shift - self.live.moved
        return bool((self.signed_zeros + shift).any())


def format_of(a: Operand, b: Operand) -> Format:
    if a.rounded:
        return rounded_format()
    format = format_for(a.view.dtype, b.view.dtype)
    paired = b.panels and b.panels.group == 2 and format.right == b.view.dtype
    return widening_format() if paired else format


def is_column_major(c: View) -> bool:
    return c.shape[-1] > 1 and c.strides[-1] != c.dtype.itemsize
