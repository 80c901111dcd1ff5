"""A row of a family's table of tiles, and how a tile that cannot work is refused."""

from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from .isa import Isa

T = TypeVar("T")


class Tiles(NamedTuple, Generic[T]):
    defaults: tuple[T, ...]  # what the planners choose among, untuned; their order may matter
    candidates: tuple[T, ...] = ()  # built, tested and timed; only the tuner takes one

    def listed(self, more: Iterable[T] = ()) -> Iterator[tuple[T, bool]]:
        """Each tile once, and whether it is a default. `more` are further candidates."""
        for tile in dict.fromkeys([*self.defaults, *self.candidates, *more]):
            yield tile, tile in self.defaults


class Refused(ValueError):
    """The sources ask for what cannot work, such as a tile that does not fit."""


def require(holds: bool, family: str, tile: object, isa: Isa, reason: str) -> None:
    if not holds:
        raise Refused(f"the {family} tile {tile} cannot work on {isa.name}: {reason}")


def require_registers(needed: int, family: str, tile: object, isa: Isa) -> None:
    reason = f"it needs {needed} vector registers, and there are {isa.registers}"
    require(needed <= isa.registers or not isa.is_vector, family, tile, isa, reason)
