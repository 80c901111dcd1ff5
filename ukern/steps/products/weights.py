"""Factors that are packed once and kept: one block of bytes, and its layout."""

from math import prod
from typing import NamedTuple

import numpy as np

from ...calls import CallBuilder, call
from ...core.arrays import INT32, UINT8, Allocate, Array, aligned_empty, native
from ...core.formats import Format, format_for, rounded_format
from ...core.views import DType, Shape, View, dense_strides, round_up
from ..elementwise import elementwise
from ..maps import convert
from ..relayout import relayout
from .operands import Operand, Panels
from .panels import pack, packed_columns, unpack


class Layout(NamedTuple):
    """Panels, or else rows. The sums of 8-bit rows follow the values."""

    shape: Shape  # (batch..., M or N, K)
    dtype: DType  # as stored: 8-bit panels are int8 and rows uint8, as the kernels read them
    panels: Panels | None

    @property
    def format(self) -> Format:
        paired = self.panels and self.panels.group == 2
        return rounded_format() if paired else format_for(self.dtype, self.dtype)

    @property
    def _row_bytes(self) -> int:
        size = self.format.padded(self.shape[-1]) * self.dtype.itemsize
        return round_up(size, 64) if size >= 1024 and not self.panels else size

    @property
    def _matrix_bytes(self) -> int:
        rows = packed_columns(self.shape[-2], self.panels) if self.panels else self.shape[-2]
        return rows * self._row_bytes

    @property
    def values_bytes(self) -> int:
        return prod(self.shape[:-2]) * self._matrix_bytes

    def operand(self, data: View) -> Operand:
        batch, size = dense_strides(self.shape[:-2], self._matrix_bytes), self.dtype.itemsize
        view = View(data.slot, data.offset, self.shape, (*batch, self._row_bytes, size), self.dtype)
        sums = None
        if self.format.is_integer:
            shape = self.shape[:-1]
            sums = View(
                data.slot, data.offset + self.values_bytes, shape, dense_strides(shape, 4), INT32
            )
        return Operand(view, self.panels, padded=True, sums=sums)


def _pack(b: CallBuilder, layout: Layout, plain: View) -> None:
    assert b.given_out
    operand = layout.operand(b.output(b.given_out.shape, UINT8))
    if layout.panels:
        pack(b, plain, operand)
    else:
        relayout(b, plain, operand.view)


def _unpack(b: CallBuilder, layout: Layout, data: View) -> None:
    operand, plain = layout.operand(data), b.output(layout.shape, layout.dtype)
    if layout.panels:
        unpack(b, operand, plain)
    else:
        relayout(b, operand.view, plain)


def _convert(b: CallBuilder, dtype: DType, values: View) -> None:
    elementwise(b, convert(values.dtype, dtype), b.output(values.shape, dtype), values)


def converted(values: Array, dtype: DType) -> Array:
    """Floats in another type, which may be bfloat16."""
    flat = np.ascontiguousarray(values, native(values.dtype)).ravel()
    result: Array = call(_convert, (dtype,), (flat,), None, 1)
    return result.reshape(values.shape)


def flipped(values: Array, dtype: DType) -> Array:
    """8-bit values in the other type, which moves them by 128."""
    return values if values.dtype == dtype else (values.view(UINT8) ^ 0x80).view(dtype)


def packed(
    rows: Array, panels: Panels | None, with_sums: bool = True, allocate: Allocate = aligned_empty
) -> tuple[Layout, Array]:
    """Packs a (batch..., M or N, K) array."""
    dtype, sums = native(rows.dtype), np.empty(0, INT32)
    format = format_for(dtype, dtype)
    if format.is_integer and with_sums:
        sums = rows.sum(-1, INT32) - np.int64(128 * rows.shape[-1] * (dtype == UINT8)).astype(INT32)
    if format.is_integer:
        dtype = format.right if panels else format.left
        rows = flipped(rows, dtype)
    layout = Layout(rows.shape, dtype, panels)
    data = allocate((layout.values_bytes + sums.nbytes,), UINT8)
    if layout.values_bytes != rows.nbytes:
        data.fill(0)
    call(_pack, (layout,), (rows,), data, 1)
    data[layout.values_bytes :] = sums.ravel().view(UINT8)
    data.flags.writeable = False
    return layout, data


def unpacked(layout: Layout, data: Array, dtype: DType) -> Array:
    return flipped(call(_unpack, (layout,), (data,), None, 1), dtype)
