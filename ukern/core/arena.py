"""Offsets in one block of memory, handed out again once their holder is done."""

from bisect import bisect

from .views import round_up

ENDLESS = 2**128


class Arena:
    def __init__(self) -> None:
        self.size = 0
        self._ends: dict[int, int] = {}  # of the pieces in use, by their start
        self._gaps = [(0, ENDLESS)]  # start and end, in order; no two touch

    def take(self, size: int) -> int:
        """The lowest offset, on a cache line, where `size` bytes are free."""
        size, gaps, i = round_up(max(size, 1), 64), self._gaps, 0
        while gaps[i][1] - gaps[i][0] < size:
            i += 1
        start, end = gaps[i]
        gaps[i : i + 1] = [(start + size, end)] if start + size < end else []
        self._ends[start] = start + size
        self.size = max(self.size, start + size)
        return start

    def release(self, start: int) -> None:
        gaps, end = self._gaps, self._ends.pop(start)
        i = bisect(gaps, (start, end))
        if gaps[i][0] == end:
            end = gaps.pop(i)[1]
        if i and gaps[i - 1][1] == start:
            gaps[i - 1] = gaps[i - 1][0], end
        else:
            gaps.insert(i, (start, end))
