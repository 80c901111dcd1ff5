"""Benchmark rows as tables for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import TypeVar

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from .bench import Row

T = TypeVar("T")


def table(title: str, *headers: str, left: int = 1) -> Table:
    """A table whose first `left` columns hold names, and the others numbers."""
    made = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for i, header in enumerate(headers):
        made.add_column(header, justify="left" if i < left else "right", no_wrap=True)
    return made


def scaled(value: float, units: Sequence[str], step: int = 1000) -> str:
    for unit in units:
        if value < 999.5 or unit == units[-1]:
            break
        value /= step
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:.0f} {unit}"


def duration(seconds: float) -> str:
    return scaled(seconds * 1e9, ("ns", "µs", "ms", "s"))


def rate(count: float, seconds: float) -> str:
    return scaled(count / seconds, ("", "k", "M", "G", "T")) if count else ""


def size(count: int) -> str:
    return scaled(count, ("B", "KiB", "MiB", "GiB"), 1024)


def grouped(rows: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _medians(rows: Iterable[Row]) -> dict[str, float]:
    return {row.entrant: row.timing.median for row in rows if row.timing}


def _measures(rows: Sequence[Row]) -> tuple[list[str], Callable[[Row], list[str]]]:
    """The columns that variants and operators share: their headers, and a row's cells."""
    arithmetic = any(row.work.multiply_adds for row in rows)

    def cells(row: Row) -> list[str]:
        if not row.timing:
            return ["WRONG"]
        seconds, count = row.timing.median, row.work.multiply_adds if arithmetic else row.elements
        return [
            duration(seconds), f"{row.timing.spread:.0%}", rate(count, seconds),
            rate(row.work.bytes, seconds), f"{row.frequency / 1e9:.2f}", f"{row.limit / seconds:.0%}",
        ]  # fmt: skip

    work = "MAC/s" if arithmetic else "elements/s"
    return ["median", "spread", work, "bytes/s", "GHz", "of limit"], cells


def _variant_table(race: str, rows: list[Row]) -> Table:
    headers, cells = _measures(rows)
    made = table(race, "variant (* fastest)", *headers, "× scalar")
    medians = _medians(rows)
    scalar = _medians(row for row in rows if row.kernel and row.kernel.isa == "scalar")
    for row in rows:
        seconds = medians.get(row.entrant)
        wins = seconds is not None and seconds == min(medians.values())
        ratio = [f"{min(scalar.values()) / seconds:.1f}"] if scalar and seconds else []
        made.add_row(row.entrant + " *" * wins, *cells(row), *ratio, style="bold" if wins else None)
    return made


def _operator_table(group: str, rows: list[Row]) -> Table:
    headers, cells = _measures(rows)
    rivals = [name for name in dict.fromkeys(row.entrant for row in rows) if name != "ukern"]
    peers = [name for name in rivals if name != "memcpy"]
    best = ["best peer"] if len(peers) > 1 else []
    made = table(group, "case", *headers, *(f"× {name}" for name in rivals + best))
    ratios, shares = defaultdict(list), []
    for race in grouped(rows, lambda row: row.race).values():
        own, medians = race[0], _medians(race)
        if best and (times := [medians[name] for name in peers if name in medians]):
            medians["best peer"] = min(times)
        speedups = {name: seconds / medians["ukern"] for name, seconds in medians.items()}
        for name, speedup in speedups.items():
            ratios[name].append(speedup)
        shares += [own.limit / own.timing.median] if own.timing else []
        extra = [f"{speedups[name]:.2f}" if name in speedups else "" for name in rivals + best]
        made.add_row(Text(own.name), *cells(own), *extra)
    made.add_section()
    for label, summary in ("geometric mean", geometric_mean), ("lowest", min):
        extra = [f"{summary(ratios[name]):.2f}" for name in rivals + best]
        if len(shares) > 1:
            made.add_row(label, *[""] * 5, f"{summary(shares):.0%}", *extra, style="bold")
    return made


def _phase_table(group: str, rows: list[Row]) -> Table:
    phases = list(dict.fromkeys(phase for row in rows for phase in row.phases))
    made = table(f"{group}: phases", "case", *phases, "workspace")
    for row in rows:
        times = [duration(row.phases[p]) if row.phases.get(p) else "" for p in phases]
        made.add_row(Text(row.name), *times, size(row.workspace_bytes))
    return made


def report(rows: Sequence[Row]) -> Iterator[RenderableType]:
    ran = [row for row in rows if not row.skipped]
    for race, members in grouped((r for r in ran if r.kernel), lambda row: row.race).items():
        yield _variant_table(race, members)
    operators = grouped(
        (row for row in ran if not row.kernel),
        lambda row: row.group if row.threads == 1 else f"{row.group}, {row.threads} threads",
    )
    for group, members in operators.items():
        yield _operator_table(group, members)
        if phased := [row for row in members if len(row.phases) > 1]:
            yield _phase_table(group, phased)
    skipped = Counter({row.entrant: row.skipped for row in rows if row.skipped}.values())
    for reason, count in skipped.items():
        yield Text(f"skipped: {count} variants, each of which {reason}")
    for row in rows:
        if row.error:
            yield Text(f"WRONG, so not timed: {row.name}: {row.error}", style="bold red")
