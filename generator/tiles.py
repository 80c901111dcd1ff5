"""The index arithmetic of a product's tile: its vectors of sums, and where each is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby


@dataclass(frozen=True)
class Sum:
    """One vector of sums. It prints as its name in C."""

    row: int
    column: int  # in vectors
    offset: int  # in bytes, from the start of its row
    ends_row: bool

    def __str__(self) -> str:
        return f"sum{self.row}_{self.column}"


class Tile:
    def __init__(
        self, height: int, width: int, vector_bytes: int, panels: int = 1, widened: bool = False
    ) -> None:
        """`width` is in vectors, and that of each of the `panels` of B that it spans."""
        self.panels, self.panel_width, width = panels, width, width * panels
        self.height, self.columns = height, range(width)
        self.widened = widened  # it reads A as int16
        self.name = f"{height}x{panels}" if panels > 1 else f"{height}{'_widened' * widened}"
        self.rows = [
            [Sum(i, j, j * vector_bytes, j == width - 1) for j in self.columns]
            for i in range(height)
        ]
        self.sums = [sum for row in self.rows for sum in row]

    @property
    def pairs(self) -> list[tuple[list[Sum], list[Sum]]]:
        """Its rows, two by two. An odd height gains a row, whose sums are never stored."""
        rows = [*self.rows, [replace(sum, row=self.height) for sum in self.rows[0]]]
        return list(zip(rows[::2], rows[1::2], strict=False))

    @property
    def narrowings(self) -> list[list[Sum]]:
        """Up to four vectors of int32 make one of bytes: whole rows, or else part of one."""
        width = len(self.columns)
        if width > 4:
            return [row[j : j + 4] for row in self.rows for j in range(0, width, 4)]
        count = 4 // width * width
        return [self.sums[i : i + count] for i in range(0, len(self.sums), count)]

    @property
    def pieces(self) -> Iterator[tuple[int, int, list[Sum]]]:
        """Each row's share of a narrowing: the narrowing's index, its first quarter, and its sums."""
        for vector, sums in enumerate(self.narrowings):
            for row in (list(row) for _, row in groupby(sums, lambda sum: sum.row)):
                yield vector, sums.index(row[0]), row
