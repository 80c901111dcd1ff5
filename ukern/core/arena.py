"""Offsets in one block of memory, handed out again once their holder is done."""

from .views import round_up


class Arena:
    def __init__(self) -> None:
        self.size = 0
        self._ends: dict[int, int] = {}  # of the pieces in use, by their start

    def take(self, size: int) -> int:
        """The lowest offset, on a cache line, where `size` bytes are free."""
        size, start = round_up(max(size, 1), 64), 0
        for used in sorted(self._ends):
            if used - start >= size:
                break
            start = self._ends[used]
        self._ends[start] = start + size
        self.size = max(self.size, start + size)
        return start

    def release(self, start: int) -> None:
        del self._ends[start]
