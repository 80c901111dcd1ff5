"""What a product is made of: two factors and an epilogue."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FLOAT16, FLOAT32, FLOAT64, INT32, UINT8, Array
from ...core.views import DType, View, round_up
from ...quant import Clamp, FixedPoint, Quant
from ..elementwise import Map


class Panels(NamedTuple):
    """The widths, in columns, of a packed factor's panels."""

    width: int
    tails: tuple[int, ...]  # of the narrower ones after those; the last may not be full


class Image(NamedTuple):
    """Makes each row of a factor the window of one pixel: runs of K at these offsets."""

    offsets: tuple[int, ...]
    width: int  # pixels in a row of the image
    jump: int  # bytes from the end of one row to the start of the next
    skipped: int = 0  # runs of the other factor's K that come before these


class Factor(NamedTuple):
    """One side, as (batch..., M or N, K). The two are alike, so that the planner can swap them."""

    view: View
    panels: Panels | None = None
    image: Image | None = None
    padded: bool = False  # its rows may be read up to a whole group of four
    quant: Quant | None = None
    sums: View | None = None  # of each row, as int8 values, if they are known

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


class Epilogue(NamedTuple):
    """What happens to the sums. Views broadcast to the result."""

    bias: View | None = None
    start: View | None = None  # a second addend, such as a residual
    clamp: Clamp = None
    hard_swish: bool = False
    out_quant: Quant | FixedPoint | None = None
    # The rest is for 8-bit weights whose quantisation was worked out beforehand.
    raw: bool = False  # the addends already make up for the zero points
    ratios: View | None = None  # from a sum to the result, for each column
    inline: bool = False  # the product's own kernel can requantise, so there is no finish
    table: Map | None = None  # applied to the result's bytes


def is_turned(c: View) -> bool:
    """Whether a result's columns are contiguous, and not its rows."""
    return c.shape[-1] > 1 and c.strides[-1] != c.dtype.itemsize


def sum_type(a: DType, b: DType) -> DType:
    return INT32 if a.kind != "f" else FLOAT64 if 8 in (a.itemsize, b.itemsize) else FLOAT32


def kernel_type(sums: DType, b: DType) -> str:
    if sums == INT32:
        return "u8s8"
    return "f64" if sums == FLOAT64 else "f16" if b == FLOAT16 else "f32"


def padded_depth(k: int, dtype: DType) -> int:
    """8-bit kernels take K in groups of four."""
    return round_up(k, 4) if dtype.itemsize == 1 else k
