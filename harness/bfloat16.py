"""bfloat16 for trials and their references, with or without ml_dtypes."""

from typing import Any

import numpy as np

from ukern.core.arrays import Array
from ukern.core.bfloat16 import is_bfloat16, planned_dtype, public_dtype

BF16 = public_dtype()
EPS = 2.0**-7


def numbers(values: Array) -> Array:
    """In a type that NumPy computes with: bfloat16 as float32, and any other as it is."""
    if not is_bfloat16(values.dtype):
        return values
    bits = values.view(planned_dtype(values.dtype)).astype(np.uint32)
    return np.asarray(bits << 16).view(np.float32)


def cast(values: Any, dtype: Any) -> Array:
    """As `astype`. What becomes bfloat16 passes through float32."""
    values = numbers(np.asarray(values))
    if not is_bfloat16(np.dtype(dtype)):
        return np.asarray(values.astype(dtype))
    with np.errstate(all="ignore"):
        exact = values.astype(np.float32).astype(np.float64)
        unit = np.ldexp(EPS, np.maximum(np.frexp(exact)[1] - 1, -126))
        nearest = np.asarray(np.rint(exact / unit) * unit, np.float32)
    return np.asarray(nearest.view(np.uint32) >> 16, np.uint16).view(BF16)
