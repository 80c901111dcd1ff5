"""What a run of the tuner found, and its table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple

from rich.console import RenderableType

from ukern.core.groups import grouped
from ukern.core.tuning import Value

from ..bench.tables import duration, table, text
from ..terminal import plain
from .racing import Times


class Check(NamedTuple):
    """Before and after, measured once the search of a class was over."""

    shape: str
    times: Times


@dataclass
class Outcome:
    path: str
    searched: set[tuple[str, str]] = field(default_factory=set)  # keys and knobs
    changes: dict[str, dict[str, Value | None]] = field(default_factory=dict)  # None: the default
    checks: dict[str, list[Check]] = field(default_factory=dict)  # by key
    withdrawn: set[str] = field(default_factory=set)  # keys whose gain cost another shape too much
    rejected: dict[str, str] = field(default_factory=dict)  # candidates that gave wrong results
    unreached: int = 0  # cases that the budget left no time for
    interrupted: bool = False

    def speedup(self, key: str) -> float:
        ratios = [check.times.speedup for check in self.checks.get(key, ())]
        return geometric_mean(ratios) if ratios else 1.0

    def report(self) -> Iterator[RenderableType]:
        if self.changes:
            made = table(
                "changed classes, each on the shape that gained least",
                "class", "choice", "checked on", "before", "after", "speed-up", left=3,
            )  # fmt: skip
            for key, knobs in sorted(self.changes.items()):
                choices = (f"{k} = {'default' if v is None else v}" for k, v in knobs.items())
                shape, times = min(self.checks[key], key=lambda check: check.times.speedup)
                cells = *map(duration, times), f"{times.speedup:.2f}"
                made.add_row(key, "\n".join(choices), text(shape), *cells)
            yield made

        keys = sorted({key for key, _ in self.searched})
        families = grouped(keys, lambda key: key.partition("/")[0])
        headers = "searched", "changed", "withdrawn", "before", "after"
        made = table("classes, and their time in geometric mean", "family", *headers)
        for name, own in [*families.items(), ("all", keys)] if keys else ():
            counts = (len({*own} & {*some}) for some in (own, self.changes, self.withdrawn))
            after = 1 / geometric_mean(map(self.speedup, own))
            made.add_row(name, *map(str, counts), "100%", f"{after:.0%}")
        yield made

        for candidate, error in self.rejected.items():
            yield text(f"WRONG, so rejected: {candidate}: {error}", "bold red")
        if self.interrupted:
            yield text("interrupted; what was found is kept")
        elif self.unreached:
            yield text(f"cases left unfinished: {self.unreached}; a larger budget goes further")
        yield text(f"tuning file: {self.path}")

    def __str__(self) -> str:
        return plain(self.report())
