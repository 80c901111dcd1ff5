"""Works out, per channel, how an 8-bit convolution gets from its sums to its result."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import FLOAT32, INT32, Array
from ..core.target import Target
from ..quant import FixedPoint, Quant
from .products.finish import ratios, unsigned_shift


class Quants(NamedTuple):
    input: Quant
    weight: Quant  # one scale, or one per output channel
    out: Quant | FixedPoint | None  # without one, the result is the sum as int32, or else float32


class Totals(NamedTuple):
    """For each output channel: its zero point as int8, and over its weights less that,"""

    zeros: Array
    sums: Array  # their sum,
    magnitudes: Array  # and a bound on the sum of their magnitudes, exact where a bias is huge


def totals(values: Array, zeros: Array, bias: Array) -> Totals:
    rows = values.reshape(len(values), -1)
    magnitudes = np.full(len(rows), 255 * rows.shape[1], np.int64)
    risky = np.abs(bias.astype(np.int64)) + 255 * magnitudes >= 2**31
    if risky.any():
        magnitudes[risky] = np.abs(rows[risky] - zeros[risky, None]).sum(1)
    return Totals(zeros, rows.sum(1, INT32) - rows.shape[1] * zeros, magnitudes)


class Requantising(NamedTuple):
    bias: Array
    ratios: Array
    # What a product's sums start from: it makes up for the input's zero point, and if the sums are
    # narrow it holds the bias too.
    start: Array
    narrow: bool  # sum + bias fits int32 and the ratios are below 1, as the fast kernels need


def _steps(sums: Array, scales: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.clip(np.rint(sums.astype(FLOAT32) * scales), -256, 256))


def shrink_bias(bias: Array, scales: Array, reach: Array) -> tuple[Array, Array] | None:
    """The same results from a bias that cannot overflow, if there is one.

    Quantisers give a channel of tiny weights a bias near 2**31. Its sums then seldom move the result
    at all, and a smaller bias with a larger ratio gives that one value too.
    """
    room = 2**31 - 1 - reach
    risky = np.abs(bias) > room
    if not risky.any():
        return bias, scales
    value, small = _steps(bias, scales), np.clip(bias, -room, room)
    small_scales = np.where(risky, value / np.where(small, small, 1), scales).astype(FLOAT32)
    for centre, ratio in (bias, scales), (small, small_scales):
        for end in centre - reach, centre + reach:
            if (_steps(end, ratio) != value)[risky].any():
                return None
    return small, small_scales


def requantising(target: Target, quants: Quants, bias: Array, totals: Totals) -> Requantising:
    zero, out, (_, sums, magnitudes) = quants.input.zero_point, quants.out, totals
    out_scale = out.scale if isinstance(out, Quant) else 1
    scales = ratios(quants.input.scales, quants.weight.scales, out_scale)
    scales = np.ascontiguousarray(np.broadcast_to(scales, bias.shape))
    seen_zero = zero - 128 + unsigned_shift(target.best("gemm", "u8s8")[0])
    start = -seen_zero * sums.astype(np.int64)
    shrunk = shrink_bias(bias.astype(np.int64), scales, magnitudes * max(zero, 255 - zero))
    if isinstance(out, Quant) and shrunk and (shrunk[1] < 1).all():
        bias, scales = shrunk
        return Requantising(bias.astype(INT32), scales, (start + bias).astype(INT32), True)
    return Requantising(bias, scales, start.astype(INT32), False)
