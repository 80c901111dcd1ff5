"""What a step cannot avoid doing. `ukern.limits` turns it into seconds."""

from typing import NamedTuple

Operations = tuple[tuple[str, float], ...]  # counts, by the probe whose rate bounds them


class Work(NamedTuple):
    bytes: int = 0  # each counted once, however often it is read or written
    multiply_adds: int = 0
    arithmetic: str = "f32"  # the probe whose rate bounds the multiply-adds
    operations: Operations = ()  # the arithmetic of what is not a product
    read: int = (
        0  # of the bytes, those known to be read, which may be slower than a mix with writes
    )
    tiles: int = 1  # the bytes come in this many separate parts, each of which may stay in a cache

    def beside(self, other: "Work", times: int) -> "Work":
        """This, and `other` on so many more tiles."""
        operations = dict(self.operations)
        for name, count in other.operations:
            operations[name] = operations.get(name, 0) + times * count
        return Work(
            self.bytes + times * other.bytes,
            self.multiply_adds + times * other.multiply_adds,
            (other if other.multiply_adds else self).arithmetic,
            tuple(operations.items()),
            self.read + times * other.read,
            self.tiles + times * other.tiles,
        )
