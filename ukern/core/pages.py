"""One block of memory for a model's weights, on huge pages where the system has them.

Weights stream through the caches once a run, and on small pages each 4 KB of them misses the TLB.
"""

import mmap
from contextlib import suppress
from math import prod

import numpy as np

from .arrays import UINT8, Array, address, aligned_empty
from .views import DType, Shape, round_up

HUGE_PAGE = 2 << 20


class Block:
    def __init__(self, expected: int) -> None:
        """`expected` is the least that will be taken. Only what is taken ever costs memory."""
        self._free = np.empty(0, UINT8)
        if expected < HUGE_PAGE:
            return
        try:
            memory = mmap.mmap(-1, expected * 5 // 4 + HUGE_PAGE, mmap.MAP_PRIVATE)
        except OSError:
            raise MemoryError(f"ukern could not allocate {expected:,} bytes of weights") from None
        whole = np.frombuffer(memory, UINT8)
        start = -address(whole) % HUGE_PAGE
        self._free = whole[start:]
        # Only pages that will be filled, so that none is paid for and left empty.
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, start, expected // HUGE_PAGE * HUGE_PAGE)

    def take(self, shape: Shape, dtype: DType) -> Array:
        """Like `aligned_empty`, which it falls back on when the block is full."""
        size = round_up(prod(shape) * dtype.itemsize, 64)
        if size > len(self._free):
            return aligned_empty(shape, dtype)
        taken, self._free = self._free[:size], self._free[size:]
        return np.ndarray(shape, dtype, taken)
