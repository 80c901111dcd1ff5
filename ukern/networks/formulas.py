"""Elementwise operators in NumPy, for tables and constants. Their bits do not depend on the CPU."""

from typing import Any

import numpy as np

from ..core.arrays import FLOAT32, UINT8, Array
from ..core.views import DType
from ..ops.qadd import qadd
from ..quant import stored_range
from .graph import Node

ARITHMETIC: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
}


def _stored(steps: Array, zero_point: Any, dtype: DType) -> Array:
    """Rounds half to even and saturates. NaN becomes the lowest value, as in the kernels."""
    low, high = stored_range(dtype)
    return np.asarray(np.fmin(np.fmax(np.rint(steps) + zero_point, low), high)).astype(dtype)


def quantise(x: Any, scale: Any, zero_point: Any, dtype: DType = UINT8) -> Array:
    return _stored(np.asarray(x, FLOAT32) / np.asarray(scale, FLOAT32), zero_point, dtype)


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Array:
    return np.asarray(np.clip(x * np.float32(alpha) + np.float32(beta), 0, 1))


def _quantised(node: Node, a: Array, b: Array) -> Array:
    qa, qb, out = node.attrs["quants"]
    if node.op == "Add":
        return qadd(a, b, qa, qb, out, threads=1)
    product = (a.astype(FLOAT32) - qa.zero_point) * (b.astype(FLOAT32) - qb.zero_point)
    ratio = np.float32(min(qa.scale * qb.scale / out.scale, 256))  # rounded once, as in qmul.c.j2
    return _stored(product * ratio, out.zero_point, UINT8)


def apply(node: Node, x: Array, *other: Array) -> Array:
    attrs = node.attrs
    match node.op:
        case "Quantise":
            return quantise(x, attrs["quant"].scale, attrs["quant"].zero_point)
        case "Dequantise":
            y = (x.astype(FLOAT32) - attrs["quant"].zero_point) * attrs["quant"].scales[0]
        case "Lookup":
            y = attrs["table"][x]
        case "Clip":
            y = x
        case "HardSigmoid":
            y = _hard_sigmoid(x, attrs["alpha"], attrs["beta"])
        case "HardSwish":
            y = x * _hard_sigmoid(x, 1 / 6, 0.5)
        case "Sigmoid":
            y = 1 / (1 + np.exp(-x.astype(np.float64)))
        case _:
            y = _quantised(node, x, *other) if "quants" in attrs else ARITHMETIC[node.op](x, *other)
    return np.asarray(np.clip(y, *attrs["clamp"]) if "clamp" in attrs else y, node.dtype)
