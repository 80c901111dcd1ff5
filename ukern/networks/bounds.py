"""How large a model may be."""

from collections.abc import Sequence
from math import prod

from ..core.sizes import bound

MAX_NODES = 100_000
MAX_NESTING = 32  # of functions, and of branches
MAX_RANK = 32
MAX_FILE_BYTES = 2**31 - 1  # protobuf's own limit
MAX_WINDOW = 2**16  # for a window's size, stride, dilation and padding
DEFAULT_MAX_BYTES = 2**33


class TooLarge(ValueError):
    """Ends a load at once, where other faults are collected."""


class Budget:
    """Counts bytes against `max_bytes`, before they are allocated."""

    def __init__(self, max_bytes: int, spent: int = 0) -> None:
        self.max_bytes, self.spent = max_bytes, spent

    def check(self, what: str, shape: Sequence[int], itemsize: int = 1) -> int:
        """The bytes of such an array, if there is room for it."""
        if len(shape) > MAX_RANK:
            raise ValueError(f"{what} has rank {len(shape)}; the most is {MAX_RANK}")
        if any([n < 0 for n in shape]):
            raise ValueError(f"{what} has a negative size: {tuple(shape)}")
        size = bound(prod(filter(None, shape)) * itemsize)
        if self.spent + size > self.max_bytes:
            raise TooLarge(
                f"with {what}, the model needs {self.spent + size:,} bytes, "
                f"more than max_bytes={self.max_bytes:,}"
            )
        return size

    def spend(self, what: str, shape: Sequence[int], itemsize: int = 1) -> int:
        size = self.check(what, shape, itemsize)
        self.spent += size
        return size
