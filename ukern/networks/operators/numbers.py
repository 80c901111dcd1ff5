"""What `evaluate` needs to know of types.

bfloat16 and the types of under 16 bits come from ml_dtypes, and NumPy's `kind` does not sort them.
"""

from functools import cache
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import DType

TEXT = "OU"  # kinds of dtype


def is_whole(dtype: DType) -> bool:
    return dtype.kind in "iub" or dtype.name.startswith(("int", "uint"))


def wide(x: Array) -> Array:
    """Floats as float64, so that a result of several steps is rounded to its type only once."""
    return x if is_whole(x.dtype) else x.astype(np.float64)


@cache
def largest(dtype: DType) -> float:
    """The largest finite value of a float type."""
    if dtype.itemsize > 2:
        return float(np.finfo(dtype).max)
    every = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype).astype("f4")
    return float(every[np.isfinite(every)].max())


def _check_divisor(a: Array, b: Array) -> None:
    if is_whole(b.dtype) and a.size and not b.all():
        raise ValueError("it divides an integer by zero")


def div(a: Array, b: Array) -> Any:
    """Integers round toward zero."""
    _check_divisor(a, b)
    return (a - np.fmod(a, b)) // b if is_whole(a.dtype) else a / b


def mod(a: Array, b: Array, fmod: int = 0) -> Any:
    _check_divisor(a, b)
    return np.fmod(a, b) if fmod else np.mod(a, b)
