"""Takes a model's inputs as callers pass them, wherever that loses nothing."""

from typing import Any

import numpy as np

from ..core.arrays import BOOL, FLOAT32, FLOAT64, INT8, UINT8, Array, as_array, as_quantised, native
from ..core.views import View
from .tensors import Port, computed, is_half


def as_input(value: Any, port: Port) -> Array:
    """Integers and bool stand for each other where their values fit. `check` refuses what is left."""
    name, dtype = f"input {port.name!r}", port.dtype
    if dtype in (UINT8, INT8):
        return as_quantised(value, name, port)
    array, is_python = as_array(value, name, is_half(dtype)), isinstance(value, list | tuple | int)
    if dtype.kind not in "iub":
        wide = FLOAT64 if dtype == FLOAT64 else FLOAT32
        return array.astype(wide) if is_python and array.dtype.kind == "i" else array
    if array.dtype == dtype or not (array.dtype.kind in "iub" or (is_python and not array.size)):
        return array
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for end in (array.min(), array.max()) if array.size else ():
        if not low <= int(end) <= high:
            raise ValueError(f"{name} is {dtype}, which cannot hold the value {end}")
    return array.astype(dtype)


def check(port: Port, view: View) -> None:
    """Where the model computes in float32, it takes that and float64 too."""
    dtype, is_float = native(view.dtype), computed(port.dtype) == FLOAT32
    if dtype != port.dtype and not (is_float and dtype in (FLOAT32, FLOAT64)):
        raise TypeError(f"input {port.name!r} must be {port.dtype}, not {view.dtype}")
    wanted = view.shape if port.shape is None else port.shape
    fixed = tuple(n if isinstance(n, int) else m for n, m in zip(wanted, view.shape, strict=False))
    if len(wanted) != len(view.shape) or fixed != view.shape:
        raise ValueError(f"input {port.name!r} must have shape {port.shape}, not {view.shape}")
