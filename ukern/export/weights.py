"""The file of an export's constants, which are laid out as the jobs name them."""

import zlib
from collections.abc import Iterator

import numpy as np

from ..core.arrays import UINT8, Array, address
from ..core.views import View, round_up

LINE = 64
HEADER_BYTES = 192  # of text, which says what the file is


def spanned(array: Array) -> tuple[Array, int]:
    """The bytes that an array lies in, and the place of its first element among them."""
    low, high = View(0, 0, array.shape, array.strides, array.dtype).extent()
    if not array.size:
        return np.empty(0, UINT8), 0
    lowest = [slice(-1, None) if stride < 0 else slice(1) for stride in array.strides]
    first_byte = array[(*lowest, None)].reshape(1).view(UINT8)
    return np.lib.stride_tricks.as_strided(first_byte, (high - low,), (1,)), -low


class Weights:
    def __init__(self) -> None:
        self.size = HEADER_BYTES
        self._pieces: dict[tuple[int, int], tuple[int, Array]] = {}  # by address and length

    def place(self, array: Array) -> int:
        """Of its first element. Arrays on the same memory are stored once."""
        data, first = spanned(array)
        if (key := (address(data), data.size)) not in self._pieces:
            self._pieces[key] = self.size, data
            self.size = round_up(self.size + data.size, LINE)
        return self._pieces[key][0] + first

    def checksum(self) -> str:
        total = 0
        for _, data in self._pieces.values():
            total = zlib.crc32(data.data, total)
        return f"{total:08x}"

    def chunks(self, title: str) -> Iterator[bytes | memoryview]:
        yield f"{title:{HEADER_BYTES - 1}}\n".encode()
        for _, data in self._pieces.values():
            yield data.data
            yield bytes(-data.size % LINE)
