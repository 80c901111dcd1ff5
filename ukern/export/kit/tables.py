"""What the tables of choices share: c/operations/ukern_choice.h describes them."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import Any

from ..._native import ffi
from ...core import kernels
from ...core.kernels import Kernel
from ..jobs import Printer
from ..text import braced

LISTED = (*range(32), *(n << shift for shift in range(2, 18) for n in range(8, 16)))


class Tables:
    """The definitions of one file, and the variants that they name."""

    def __init__(self) -> None:
        self._printer = Printer(lambda _: 0)

    @property
    def variants(self) -> list[Kernel]:
        return [kernels.variants()[name] for name in self._printer.kernels]

    @property
    def text(self) -> str:
        return "\n".join(self._printer.definitions)

    def kernel(self, name: str) -> str:
        self._printer.kernels[name] = None
        return name

    def pointer(self, type: str, fields: Any) -> str:
        """To a struct of the runtime's."""
        text = self._printer.value(ffi.typeof(type), fields)
        return "&" + self._printer.define(type, type.removeprefix("uk_"), text)

    def array(self, type: str, stem: str, items: Iterable[object]) -> str:
        return self._printer.define(type, stem, braced(list(map(str, items))), "[]")

    def indexed(self, type: str, stem: str, entries: Sequence[str]) -> str:
        """Two fields: the entries that differ, and for each one given, its place among those."""
        places = {entry: place for place, entry in enumerate(dict.fromkeys(entries))}
        index = self.array("uint16_t", "index", map(places.__getitem__, entries))
        return f"{self.array(type, stem, places)}, {index}"

    def classes(self, starts: Sequence[int]) -> str:
        """A ukern_classes, from the least length of each class, which must be listed."""
        assert set(starts) <= set(LISTED)
        of = self.array("uint8_t", "classes", (max(bisect(starts, n) - 1, 0) for n in LISTED))
        return f"{{{of}, {len(starts)}}}"
