"""Convolution weights, packed once for every image size."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..core.arrays import FLOAT32, INT8, INT32, UINT8, Allocate, Array, aligned_empty
from ..core.choices import Chooser, size_class
from ..core.lazy import cached_property
from ..core.views import Shape, ceil_div
from ..quant import Quant, largest_sum
from .layers import Quants
from .products.factors import padded_depth
from .products.staging import line_stride
from .products.tiles import panels_for
from .products.weights import Layout, packed, unpacked
from .requantising import Requantising, requantising


class Filter:
    """The weights of a dense or grouped convolution as a product's factor, or a depthwise one's taps.

    A row of the factor is (part, ky, kx, channel). 8-bit weights, less their zero point, are the
    sum of one to three int8 parts, and each run of K is padded to groups of four. A run is one tap's
    channels, or with `whole_rows` a row of taps, which suits an image of few channels.
    """

    def __init__(
        self, weight: Array, bias: Array | None, groups: int, quants: Quants | None,
        chooser: Chooser, as_rows: bool, dilated: bool = False, allocate: Allocate = aligned_empty,
    ) -> None:  # fmt: skip
        self.shape: Shape = weight.shape  # (out, in / groups, height, width)
        self.dtype = weight.dtype.newbyteorder("=")
        self.groups, self.quants, self.as_rows = groups, quants, as_rows
        outputs, channels = weight.shape[:2]
        self.bias = np.zeros(outputs, INT32 if quants else FLOAT32)
        if bias is not None:
            self.bias[...] = bias
        # The depthwise kernels make only floats and bytes; other results take the general way.
        self.depthwise = channels == 1 < groups and (not quants or isinstance(quants.out, Quant))
        self.layout: Layout | None = None
        self.parts = 1
        self.whole_rows = (
            groups == 1 and not dilated and padded_depth(channels, self.dtype) > channels
        )
        if quants:
            weight = (weight.view(UINT8) ^ 0x80).view(INT8) if self.dtype == UINT8 else weight
            zeros = quants.weight.zero_points - 128 * (self.dtype == UINT8)
            self.zeros = np.ascontiguousarray(np.broadcast_to(zeros, outputs), INT32)
            self._measure(weight.reshape(outputs, -1))
        if self.depthwise:
            self.data = self._taps(weight[:, 0], allocate)
        else:
            self.data = self._factor(weight, chooser, allocate)
        self.decisions = chooser.decisions

    @property
    def _run(self) -> int:
        return self.shape[1] * (self.shape[3] if self.whole_rows else 1)

    def _measure(self, rows: Array) -> None:
        """Each channel's sum, and a bound on the sum of its magnitudes: exact where a bias is huge."""
        depth = rows.shape[1]
        self.sums = rows.sum(1, INT32) - depth * self.zeros
        self.magnitudes = np.full(len(rows), 255 * depth, np.int64)
        risky = np.abs(self.bias.astype(np.int64)) + 255 * self.magnitudes >= 2**31
        self.magnitudes[risky] = np.abs(rows[risky] - self.zeros[risky, None]).sum(1)

    def _taps(self, weight: Array, allocate: Allocate) -> Array:
        """As templates/depthwise_any.c.j2 lays them out."""
        outputs, height, width = weight.shape
        if self.quants:
            padded = np.zeros((outputs, width, ceil_div(height, 4) * 4), INT8)
            padded[..., :height] = weight.mT
            weight = padded.view(INT32).mT
        taps = allocate(
            (weight[0].size, line_stride(4 * outputs) // 4), weight.dtype.newbyteorder("=")
        )
        taps[:, :outputs] = weight.reshape(outputs, -1).T
        return taps[:, :outputs]

    def _factor(self, weight: Array, chooser: Chooser, allocate: Allocate) -> Array:
        rows = weight.transpose(0, 2, 3, 1)[:, None]
        if self.quants and self.zeros.any():
            rest, parts = rows - self.zeros.reshape(-1, 1, 1, 1, 1), list[Array]()
            while rest.any() or not parts:
                parts.append(np.clip(rest, -128, 127).astype(INT8))
                rest = rest - parts[-1]
            rows, self.parts = np.concatenate(parts, 1), len(parts)
        rows = rows.reshape(len(rows), -1, self._run)
        if missing := padded_depth(self._run, self.dtype) - self._run:
            rows = np.pad(rows, [(0, 0), (0, 0), (0, missing)])
        rows = rows.reshape(self.groups, len(rows) // self.groups, -1)
        type, (n, k) = "u8s8" if self.quants else "f32", rows.shape[1:]
        key = f"conv/{type}/packing/{size_class(k)}x{size_class(n)}"
        panels = None if self.as_rows else panels_for(chooser, key, type, n, k)
        self.layout, data = packed(rows, panels, with_sums=False, allocate=allocate)
        return data

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.bias.nbytes

    @cached_property
    def requantising(self) -> Requantising:
        assert self.quants
        largest_sum(prod(self.shape[1:]), UINT8, self.quants.input, self.dtype, self.quants.weight)
        return requantising(self.quants, self.bias, self.sums, self.magnitudes)

    def with_quants(self, quants: Quants) -> "Filter":
        """The same weights, for an input and an output with other zero points."""
        other = object.__new__(Filter)
        vars(other).update(vars(self), quants=quants)
        vars(other).pop("requantising", None)
        return other

    def unpack(self) -> Array:
        """The weights that were packed."""
        outputs, channels, height, width = self.shape
        if self.layout:
            rows = unpacked(self.layout, self.data, self.layout.dtype)
            rows = rows.reshape(outputs, -1, padded_depth(self._run, self.dtype))[..., : self._run]
            rows = rows.reshape(outputs, self.parts, height, width, channels)
            total = rows.sum(1) + self.zeros.reshape(-1, 1, 1, 1) if self.quants else rows[:, 0]
            weight = total.transpose(0, 3, 1, 2)
        elif self.quants:
            grouped = np.ascontiguousarray(self.data.T.reshape(outputs, -1, width).mT)
            weight = grouped.view(INT8)[..., :height].mT.astype(INT32)
        else:
            weight = self.data.T
        moved = weight + 128 if self.dtype == UINT8 else weight
        return np.ascontiguousarray(moved, self.dtype).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        layer = self.unpack(), self.bias, self.groups, self.quants
        return pack_filter, (*layer, None, self.as_rows, not self.whole_rows)

    def repacker(self) -> Callable[[], "Filter"]:
        """A call that packs these weights anew, for timing."""
        function, arguments = self.__reduce__()
        return partial(function, *arguments)


def pack_filter(
    weight: Array,
    bias: Array | None,
    groups: int,
    quants: Quants | None = None,
    chooser: Chooser | None = None,
    as_rows: bool = False,
    dilated: bool = False,
) -> Filter:
    """`as_rows` suits a float 1×1 filter whose images are planar: it is then the product's left side.

    `dilated` is needed where the taps of a row lie apart, since a run of K cannot then span them.
    """
    return Filter(weight, bias, groups, quants, chooser or Chooser(), as_rows, dilated)
