"""The record of one step, and the conditions under which an ISA must have it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..isa import Isa


@dataclass(frozen=True)
class Need:
    text: str
    holds: Callable[[Isa], bool]

    def __and__(self, other: "Need") -> "Need":
        return Need(f"{self.text} and {other.text}", lambda i: self.holds(i) and other.holds(i))

    def __or__(self, other: "Need") -> "Need":
        return Need(f"{self.text} or {other.text}", lambda i: self.holds(i) or other.holds(i))


def having(capability: str) -> Need:
    return Need(f"`{capability}`", lambda isa: isa.has(capability))


def lacking(capability: str) -> Need:
    return Need(f"no `{capability}`", lambda isa: not isa.has(capability))


def width(size: int) -> Need:
    return Need(f"V = {size}", lambda isa: isa.vector_bytes == size)


def at_least(size: int) -> Need:
    return Need(f"V ≥ {size}", lambda isa: isa.vector_bytes >= size)


EVERY_ISA, VECTORS = Need("every ISA", lambda isa: True), at_least(16)


class Prototype(NamedTuple):
    result: str
    name: str
    parameters: list[tuple[str, str]]  # type, name

    @classmethod
    def of(cls, declaration: str) -> "Prototype":
        def typed(text: str) -> tuple[str, str]:
            name = re.split(r"[ *]", text)[-1]
            return text.removesuffix(name).strip(), name

        head, _, rest = declaration.partition("(")
        parameters = rest.partition(")")[0].split(", ")
        return cls(*typed(head), [typed(p) for p in parameters if p not in ("", "void")])


@dataclass(frozen=True)
class Step:
    """All but `meaning` and `needs` is C, in the notation that docs/vocabulary.md opens with."""

    signature: str
    meaning: str
    definition: str  # sets `r`, or writes memory
    needs: Need = EVERY_ISA
    given: str = ""  # draws those arguments that may not be just any value
    # The bytes that it may touch at each pointer: "end" or "first .. end", with ";" between pointers.
    touches: str = ""
    # For a step whose types are opaque: a function `via`, which the definition then describes.
    via: str = ""
    ulps: int | None = None  # how far a float result may be off; with 0, only in a zero's sign
    aligned: bool = False  # its pointer is a multiple of the vector's size

    @property
    def name(self) -> str:
        return Prototype.of(self.signature).name
