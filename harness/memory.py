"""Arrays for trials: aligned ones to time, and guarded ones that catch every stray access."""

import ctypes
import mmap
import os
from typing import Any

import numpy as np

from ukern.core.arrays import UINT8, Array, address, aligned_empty
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.views import Shape, View, round_up

from .bfloat16 import cast
from .trial import Mismatch

POISON = 0xFF  # a NaN in every float type, so a float that is read from a gap shows in the result

_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def random_values(rng: np.random.Generator, shape: Shape, dtype: Any) -> Array:
    """Floats in [-1, 1), or integers over their whole range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f" or is_bfloat16(dtype):
        wide: Any = np.float64 if dtype.itemsize == 8 else np.float32
        return cast(rng.random(shape, wide) * 2 - 1, dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    size = int(np.prod(shape)) * dtype.itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape)


def aligned(values: Array, past_line: int = 0) -> Array:
    """A dense copy that starts this many bytes past a cache line."""
    memory = aligned_empty((values.nbytes + past_line,), UINT8)
    array = np.ndarray(values.shape, values.dtype, memory, past_line)
    array[...] = values
    return array


def random_array(shape: Shape, dtype: Any, seed: int = 0, past_line: int = 0) -> Array:
    return aligned(random_values(np.random.default_rng(seed), shape, dtype), past_line)


class Guarded:
    """An array between two protected pages, `margin` bytes from one, with poison in its gaps."""

    def __init__(self, values: Array, strides: Shape, at_end: bool, margin: int = 0) -> None:
        low, high = View(0, 0, values.shape, strides, values.dtype).extent()
        low, high = low - margin, high + margin
        page = mmap.PAGESIZE
        inside = round_up(max(high - low, 1), page)
        whole = np.frombuffer(mmap.mmap(-1, inside + 2 * page), UINT8)
        self._inside = whole[page:-page]
        self._inside.fill(POISON)
        self._start = (inside - high if at_end else -low) if values.size else 0
        self.array = np.ndarray(values.shape, values.dtype, self._inside, self._start, strides)
        self.array[...] = values
        for guard in whole[:page], whole[-page:]:
            if _mprotect(address(guard), page, 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def check_gaps(self) -> None:
        array, memory = self.array, self._inside.copy()
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        np.ndarray(shape, UINT8, memory, self._start, strides).fill(POISON)
        if (memory != POISON).any():
            raise Mismatch(f"bytes outside a {array.shape} array, strides {array.strides}, changed")
