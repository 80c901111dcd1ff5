"""Cast, and what the other operators need to know of types.

bfloat16 and the types of under 16 bits come from ml_dtypes, and NumPy's `kind` does not sort them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import DType
from .context import Context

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


def _parsed(text: str, whole: bool) -> int | float:
    # Through a float, a long integer would lose its last digits.
    return int(text) if whole and text.strip().lstrip("+-").isdigit() else float(text)


def _power_of_two(x: Array, saturate: int, round_mode: str) -> Array:
    """As float8e8m0, which holds 2**-127 to 2**127 and NaN."""
    fraction, exponent = np.frexp(x := np.abs(x))  # the fraction is from 0.5 up to 1
    up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}
    if round_mode not in up:
        raise ValueError(f"round_mode={round_mode!r} is not supported")
    rounded = np.where(np.isfinite(x) & (x > 0), np.ldexp(0.5, exponent + up[round_mode]), x)
    held = np.clip(rounded, 2.0**-127, 2.0**127)
    return np.asarray(held if saturate else np.where(held == rounded, held, np.nan))


def cast(c: Context, x: Array, to: int = 0, saturate: int = 1, round_mode: str = "up") -> Array:
    """And CastLike. The context has the type that `to` names."""
    c.check_room(x.shape)
    if x.dtype == c.dtype:
        return x
    if c.dtype.kind in TEXT:
        return x.astype(str)
    if x.dtype.kind in TEXT:
        x = np.array([_parsed(text, is_whole(c.dtype)) for text in x.flat], object).reshape(x.shape)
    elif x.dtype.isbuiltin != 1:  # ml_dtypes cannot cast between all of its own types
        x = x.astype(np.int8 if is_whole(x.dtype) else np.float32)
    if c.dtype.name == "float8_e8m0fnu":
        return _power_of_two(x.astype(np.float64), saturate, round_mode)
    if c.dtype.name.startswith("float8") and saturate:
        x = x.astype(np.float64)
        if c.opset < 24 and c.dtype.name.endswith("fnuz"):
            x = np.where(np.isinf(x), np.nan, x)
        return np.asarray(np.clip(x, -largest(c.dtype), largest(c.dtype)))
    return x


OPERATORS: dict[str, Callable[..., Any]] = {"Cast": cast, "CastLike": cast}
