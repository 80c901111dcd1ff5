"""Turning what callers pass into arrays, and making new ones."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import lib
from . import bfloat16
from .views import DType, Shape

Array = NDArray[Any]
Allocate = Callable[[Shape, DType], Array]

UINT8, INT8, INT32 = np.dtype(np.uint8), np.dtype(np.int8), np.dtype(np.int32)
BOOL, INT64 = np.dtype(np.bool_), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)


def native(dtype: DType) -> DType:
    """In this CPU's byte order. Some types, such as StringDType, refuse `newbyteorder`."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def as_array(value: Any, name: str, takes_bfloat16: bool = False) -> Array:
    """`value` as an ndarray, on the same memory wherever it has any."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray):
        # Asked of the class, since a record array's fields are attributes too.
        if hasattr(type(value), "mask"):
            raise TypeError(f"{name} is a masked array, whose mask would be lost; pass .filled()")
        return np.asarray(value)
    if hasattr(value, "is_neg") and value.is_neg():
        raise TypeError(
            f"{name} is a lazily negated tensor, whose sign DLPack drops; pass .resolve_neg()"
        )
    try:
        if not hasattr(value, "__dlpack__"):
            return np.asarray(value)
        return bfloat16.from_dlpack(value) if takes_bfloat16 else np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(f"{name} cannot be read as an array on the CPU: {error}") from None
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None


def as_quantised(value: Any, name: str, other: Any = None, takes_bfloat16: bool = False) -> Array:
    """Like `as_array`, but Python integers take the 8-bit type of `other`, or one that they fit."""
    if type(value) is np.ndarray:
        return value
    array = as_array(value, name, takes_bfloat16)
    if isinstance(value, list | tuple | int) and (array.dtype == np.int64 or not array.size):
        for dtype in (getattr(other, "dtype", None), UINT8, INT8):
            if dtype in (UINT8, INT8) and (array.astype(dtype) == array).all():
                return array.astype(dtype)
    return array


def as_int32(value: Any, name: str) -> Array:
    """Like `as_array`, but Python integers become int32, and no other type is taken."""
    array = as_array(value, name)
    if isinstance(value, list | tuple | int) and (array.dtype.kind == "i" or not array.size):
        if (array.astype(INT32) != array).any():
            raise ValueError(f"{name} must fit int32, but reaches {np.abs(array).max()}")
        return array.astype(INT32)
    if native(array.dtype) != INT32:
        raise TypeError(f"{name} must be int32, not {array.dtype}")
    return array


def as_output(value: Any) -> Array:
    if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(value).__name__}")
    return as_array(value, "out", takes_bfloat16=True)


def address(array: Array) -> int:
    at: int = lib.uk_array_address(id(array))
    return at


def aligned_empty(shape: Shape, dtype: DType) -> Array:
    """An uninitialised array that starts on a cache line."""
    memory = np.empty(prod(shape) * dtype.itemsize + 64, UINT8)
    return np.ndarray(shape, dtype, memory, -address(memory) % 64)
