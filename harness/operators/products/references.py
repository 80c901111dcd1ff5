"""What matmul and qmatmul must give, in NumPy."""

from math import prod
from typing import Any

import numpy as np

import ukern
from ukern import FixedPoint, Packed, Quant
from ukern.core.arrays import Array, native
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.program import Work
from ukern.core.target import host

from ...bfloat16 import EPS, numbers
from ...trial import Trial
from ..activations import activated


def plain(operand: Any) -> Array:
    return operand.unpack() if isinstance(operand, Packed) else np.asarray(operand)


def dot_tolerance(depth: int, size: Array, result: Array, sums: Any, dtype: Any) -> Array:
    """The standard bound for `depth` terms whose magnitudes add up to `size`, and one more rounding."""
    eps, least = EPS, 2.0**-133
    if not is_bfloat16(np.dtype(dtype)):
        eps, least = float(np.finfo(dtype).eps), float(np.finfo(dtype).smallest_subnormal)
    return np.asarray((depth + 2) * np.finfo(sums).eps * size + eps * np.abs(result) + least)


def float_product(
    a: Array, b: Array, bias: Any, clamp: Any, dtype: Any, may_round: bool = False
) -> tuple[Array, Array]:
    """With `may_round`, each operand may be off by half a unit of bfloat16, and subnormals flushed."""
    rounded = may_round * sum(not is_bfloat16(v.dtype) for v in (a, b))
    a, b, bias = numbers(a), numbers(b), numbers(np.asarray(0 if bias is None else bias))
    x, y, z = (np.asarray(v, np.float64) for v in (a, b, bias))
    result, sums = np.asarray(x @ y + z), np.result_type(a, b, np.float32)
    depth, size = a.shape[-1], np.abs(x) @ np.abs(y) + np.abs(z)
    tolerance = dot_tolerance(depth, size, result, sums, dtype)
    if may_round:
        tolerance = tolerance + ((1 + EPS / 2) ** rounded - 1) * size + (depth + 1) * 2.0**-126
    return np.asarray(np.clip(result, *clamp) if clamp else result), tolerance


def fixed_point(sums: Array, stage: FixedPoint) -> Array:
    high = (sums * stage.multiplier + 2**30) >> 31
    half = (1 << stage.shift) >> 1
    return np.asarray(np.sign(high) * ((np.abs(high) + half) >> stage.shift) + stage.zero_point)


def requantised(sums: Array, scales: Array, quant: Quant) -> Array:
    """`scales` are the float32 products of the inputs' scales. The result is not yet clamped."""
    with np.errstate(over="ignore", under="ignore"):
        ratio = np.minimum(scales / np.float32(quant.scale), np.finfo(np.float32).max)
        return np.asarray(np.rint(sums.astype(np.float32) * ratio).astype(float) + quant.zero_point)


def stored(values: Array, clamp: Any, dtype: Any) -> Array:
    limits = (-np.inf, np.inf)
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.asarray(np.clip(values, *(clamp or limits))).astype(dtype)


def finished(sums: Array, scales: Array, out: Any, clamp: Any, dtype: Any) -> Array:
    """From integer sums to the result, by the output stage `out`."""
    if isinstance(out, FixedPoint):
        sums = fixed_point(sums, out)
    elif out:
        sums = requantised(sums, scales, out)
    elif np.dtype(dtype).kind == "f":
        sums = sums.astype(np.float32) * scales
    return stored(sums, clamp, dtype)


def integer_product(a: Array, b: Array, quants: Any, bias: Any, clamp: Any, dtype: Any) -> Array:
    a_quant, b_quant = (q if isinstance(q, Quant) else Quant(1, q) for q in quants[:2])
    x, y = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    # float64 holds every sum exactly.
    x, y = x - a_quant.zero_points[:, None].astype(float), y - b_quant.zero_points.astype(float)
    sums = (x @ y).astype(np.int64)
    with np.errstate(over="ignore", under="ignore"):
        scales = np.broadcast_to(a_quant.scales[:, None] * b_quant.scales, sums.shape)
    vectors = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    sums, scales = sums.squeeze(vectors), scales.squeeze(vectors)
    sums = np.asarray(sums + (0 if bias is None else bias))
    return finished(sums, scales, quants[2], clamp, dtype)


def trial(
    a: Any, b: Any, out: Array, quants: Any = None, bias: Any = None, clamp: Any = None,
    may_round: bool = False, activation: str | None = None,
) -> Trial:  # fmt: skip
    """Of qmatmul if there are `quants`: those of a, b and the result."""
    dtype = native(out.dtype)

    def reference() -> tuple[Array, Array | None]:
        if quants:
            return integer_product(plain(a), plain(b), quants, bias, clamp, dtype), None
        sums = float_product(plain(a), plain(b), bias, clamp, dtype, may_round)
        return activated(activation, *sums) if activation else sums

    moved = sum(prod(x.shape) * x.dtype.itemsize for x in (a, b, out))
    products = out.size * a.shape[-1]
    arithmetic = "u8s8" if quants else "f64" if dtype == np.float64 else "f32"
    if (may_round or (is_bfloat16(a.dtype) and is_bfloat16(b.dtype))) and host().gains_by_bfloat16:
        arithmetic = "bf16bf16"
    leave = {"precision": "bfloat16"} if may_round else {}
    leave |= {"activation": activation} if activation else {}
    return Trial(
        ukern.qmatmul if quants else ukern.matmul, (a, b, *(quants or ())),
        {"bias": bias, "clamp": clamp, "out": out, **leave}, reference, out.size,
        Work(moved, products, arithmetic, read=moved - out.nbytes),
    )  # fmt: skip
