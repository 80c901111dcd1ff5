"""The record from which a kernel gets its symbol, its source and its list row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .isa import Isa
from .tables import require

TEMPLATES = Path(__file__).parent.parent / "templates"


@dataclass(frozen=True)
class Variant:
    family: str
    type: str
    tile: tuple[int, int]  # rows, columns
    isa: Isa
    signature: str  # uk_<signature>_fn in templates/signatures.h
    element_size: int
    strategy: str = ""
    template: str = ""  # templates/<template>.c.j2; the family's name if empty
    context: Mapping[str, object] = field(default_factory=dict)  # more names for the template
    default: bool = True  # see tables.Tiles

    def __post_init__(self) -> None:
        whole = all(type(side) is int and side > 0 for side in self.tile)
        require(whole, self.family, self.tile, self.isa, "its sides must be whole numbers from 1")

    @property
    def name(self) -> str:
        rows, columns = self.tile
        suffix = f"_{self.strategy}" if self.strategy else ""
        return f"uk_{self.type}_{self.family}_{rows}x{columns}__{self.isa.name}{suffix}"

    @property
    def template_file(self) -> str:
        return f"{self.template or self.family}.c.j2"
