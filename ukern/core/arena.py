"""Offsets in one block of memory, handed out again once their holder is done."""

from bisect import bisect_left, insort

from .views import round_up


class Arena:
    """A wide graph leaves many gaps, but of few sizes, so they are searched by size."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0  # all from here on is free
        self._ends: dict[int, int] = {}  # of the pieces in use, by their start
        # The gaps below the top, of which no two touch.
        self._gap_ends: dict[int, int] = {}  # by start
        self._gap_starts: dict[int, int] = {}  # by end
        self._gaps: dict[int, list[int]] = {}  # the starts, in order, by size

    def take(self, size: int) -> int:
        """The lowest offset, on a cache line, where `size` bytes are free."""
        size, start = round_up(max(size, 1), 64), self._top
        for room, starts in self._gaps.items():
            if room >= size and starts[0] < start:
                start = starts[0]
        if start == self._top:
            self._top += size
            self.size = max(self.size, self._top)
        elif start + size < (end := self._close(start)):
            self._open(start + size, end)
        self._ends[start] = start + size
        return start

    def release(self, start: int) -> None:
        end = self._ends.pop(start)
        if end in self._gap_ends:
            end = self._close(end)
        if start in self._gap_starts:
            self._close(start := self._gap_starts[start])
        if end == self._top:
            self._top = start
        else:
            self._open(start, end)

    def _open(self, start: int, end: int) -> None:
        self._gap_ends[start], self._gap_starts[end] = end, start
        insort(self._gaps.setdefault(end - start, []), start)

    def _close(self, start: int) -> int:
        """Forgets a gap, and returns its end."""
        end = self._gap_ends.pop(start)
        starts = self._gaps[end - start]
        del self._gap_starts[end], starts[bisect_left(starts, start)]
        if not starts:
            del self._gaps[end - start]
        return end
