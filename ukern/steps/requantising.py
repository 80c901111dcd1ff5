"""Works out, per channel, how an 8-bit convolution gets from its sums to its result."""

from typing import NamedTuple

import numpy as np

from ..core import kernels
from ..core.arrays import FLOAT32, INT32, Array
from ..quant import Quant
from .layers import Quants
from .products.finish import ratios, unsigned_shift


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


def _tamed(bias: Array, scales: Array, reach: Array) -> tuple[Array, Array] | None:
    """The same results from a bias that cannot overflow, if there is one.

    Quantisers give a channel of tiny weights a bias near 2**31. Its sums then seldom move the result
    at all, and a smaller bias with a larger ratio gives that one value too.
    """
    room = 2**31 - 1 - reach
    risky = np.abs(bias) > room
    if not risky.any():
        return bias, scales
    value, tame = _steps(bias, scales), np.clip(bias, -room, room)
    tame_scales = np.where(risky, value / np.where(tame, tame, 1), scales).astype(FLOAT32)
    for centre, factor in (bias, scales), (tame, tame_scales):
        for end in centre - reach, centre + reach:
            if (_steps(end, factor) != value)[risky].any():
                return None
    return tame, tame_scales


def requantising(quants: Quants, bias: Array, sums: Array, magnitudes: Array) -> Requantising:
    """`sums` and `magnitudes` add up each channel's weights, less their zero point."""
    zero, out = quants.input.zero_point, quants.out
    scales = ratios(
        quants.input.scales, quants.weight.scales, out.scale if isinstance(out, Quant) else 1
    )
    scales = np.ascontiguousarray(np.broadcast_to(scales, bias.shape))
    seen_zero = zero - 128 + unsigned_shift(kernels.best("gemm", "u8s8")[0])
    start = -seen_zero * sums.astype(np.int64)
    tamed = _tamed(bias.astype(np.int64), scales, magnitudes * max(zero, 255 - zero))
    if isinstance(out, Quant) and tamed and (tamed[1] < 1).all():
        return Requantising(
            tamed[0].astype(INT32), tamed[1], (start + tamed[0]).astype(INT32), True
        )
    return Requantising(bias, scales, start.astype(INT32), False)
