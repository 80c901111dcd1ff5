"""The index arithmetic of a transpose in registers: which two vectors each move combines."""

from typing import NamedTuple


class Move(NamedTuple):
    result: str
    half: str  # of a and b: "low" or "high" for a zip, "even" or "odd" for a move of lanes
    a: str
    b: str
    row: int | None = None  # of the output, for a move of lanes that completes one


def _log2(n: int) -> int:
    return n.bit_length() - 1


def _name(stage: int, square: int, index: int) -> str:
    return f"z{stage}_{square}_{index}"


class Network(NamedTuple):
    """A 16-byte lane of `side` vectors holds a square of elements, which zips transpose.

    Where a load spans several lanes there are as many `squares` of vectors, one below the other,
    and moves of whole lanes then transpose those.
    """

    side: int
    squares: int = 1
    rows_per_vector: int = 1  # of the input; they lie `side` rows apart
    half_loaded: bool = False  # the high half of each lane is empty

    def inputs(self, square: int) -> list[tuple[str, int]]:
        """Each vector, with the first row of the input that it holds."""
        top = square * self.rows_per_vector * self.side
        return [(_name(0, square, i), top + i) for i in range(self.side)]

    def zips(self, square: int) -> list[Move]:
        return [
            Move(
                _name(s + 1, square, i), ("low", "high")[i % 2],
                _name(s, square, i // 2), _name(s, square, (i + self.side) // 2),
            )
            for s in range(_log2(self.side))
            for i in range(self.side)
            if not (self.half_loaded and i >> s & 1)
        ]  # fmt: skip

    def lane_moves(self, i: int) -> list[Move]:
        """Among the `i`th vectors of the squares."""
        n, first, last = self.squares, _log2(self.side), _log2(self.side * self.squares)
        return [
            Move(
                _name(s + 1, g, i), "even" if 2 * g < n else "odd",
                _name(s, 2 * g % n, i), _name(s, 2 * g % n + 1, i),
                g * self.side + i if s + 1 == last else None,
            )
            for s in range(first, last)
            for g in range(n)
        ]  # fmt: skip

    def outputs(self, i: int) -> list[tuple[str, int]]:
        """What those moves leave: each vector, with its row of the output."""
        last = _log2(self.side * self.squares)
        return [(_name(last, g, i), g * self.side + i) for g in range(self.squares)]
