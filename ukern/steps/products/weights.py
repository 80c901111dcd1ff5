"""Factors that are packed once and kept: one block of bytes, and its layout."""

from math import prod
from typing import NamedTuple

import numpy as np

from ...calls import CallBuilder, call
from ...core.arrays import INT8, INT32, UINT8, Allocate, Array, aligned_empty
from ...core.views import DType, Shape, View, dense_strides, round_up
from ..relayout import relayout
from .factors import Factor, Panels, padded_depth
from .panels import pack, packed_columns, unpack


class Layout(NamedTuple):
    """Panels, or else rows. The sums of 8-bit rows follow the values."""

    shape: Shape  # (batch..., M or N, K)
    dtype: DType  # as stored: 8-bit panels are int8 and rows uint8, as the kernels read them
    panels: Panels | None

    @property
    def _row_bytes(self) -> int:
        size = padded_depth(self.shape[-1], self.dtype) * self.dtype.itemsize
        return round_up(size, 64) if size >= 1024 and not self.panels else size

    @property
    def _matrix_bytes(self) -> int:
        rows = packed_columns(self.shape[-2], self.panels) if self.panels else self.shape[-2]
        return rows * self._row_bytes

    @property
    def values_bytes(self) -> int:
        return prod(self.shape[:-2]) * self._matrix_bytes

    def factor(self, data: View) -> Factor:
        batch, size = dense_strides(self.shape[:-2], self._matrix_bytes), self.dtype.itemsize
        view = View(data.slot, data.offset, self.shape, (*batch, self._row_bytes, size), self.dtype)
        sums = None
        if size == 1:
            shape = self.shape[:-1]
            sums = View(
                data.slot, data.offset + self.values_bytes, shape, dense_strides(shape, 4), INT32
            )
        return Factor(view, self.panels, padded=True, sums=sums)


def _pack(b: CallBuilder, layout: Layout, plain: View) -> None:
    assert b.given_out
    factor = layout.factor(b.output(b.given_out.shape, UINT8))
    if layout.panels:
        pack(b, plain, factor)
    else:
        relayout(b, plain, factor.view)


def _unpack(b: CallBuilder, layout: Layout, data: View) -> None:
    factor, plain = layout.factor(data), b.output(layout.shape, layout.dtype)
    if layout.panels:
        unpack(b, factor, plain)
    else:
        relayout(b, factor.view, plain)


def _flipped(values: Array, dtype: DType) -> Array:
    """8-bit values in the other type, which moves them by 128."""
    return values if values.dtype == dtype else (values.view(UINT8) ^ 0x80).view(dtype)


def packed(
    rows: Array, panels: Panels | None, with_sums: bool = True, allocate: Allocate = aligned_empty
) -> tuple[Layout, Array]:
    """Packs a (batch..., M or N, K) array."""
    dtype, sums = rows.dtype.newbyteorder("="), np.empty(0, INT32)
    if dtype.itemsize == 1 and with_sums:
        sums = rows.sum(-1, INT32) - np.int64(128 * rows.shape[-1] * (dtype == UINT8)).astype(INT32)
    if dtype.itemsize == 1:
        dtype = INT8 if panels else UINT8
        rows = _flipped(rows, dtype)
    layout = Layout(rows.shape, dtype, panels)
    data = allocate((layout.values_bytes + sums.nbytes,), UINT8)
    if layout.values_bytes != rows.nbytes:
        data.fill(0)
    call(_pack, (layout,), (rows,), data, 1)
    data[layout.values_bytes :] = sums.ravel().view(UINT8)
    data.flags.writeable = False
    return layout, data


def unpacked(layout: Layout, data: Array, dtype: DType) -> Array:
    return _flipped(call(_unpack, (layout,), (data,), None, 1), dtype)
