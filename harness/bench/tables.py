"""Benchmark rows as tables for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean

from rich import box
from rich.console import JustifyMethod, RenderableType
from rich.table import Table
from rich.text import Text

from ukern.core.text import printable
from ukern.profiling import TICK

from . import ratios
from .measuring import Row

LONGEST_NAME = 120  # characters; a longer one would push a table's numbers off the screen


def text(words: str, style: str = "") -> Text:
    """Words that may come from a user's file."""
    return Text(printable(words), style)


def table(title: str, *headers: str, left: int = 1) -> Table:
    """A table whose first `left` columns hold names, and the others numbers."""
    made = Table(title=text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for i, header in enumerate(headers):
        side: JustifyMethod = "left" if i < left else "right"
        made.add_column(text(header), justify=side, no_wrap=True, max_width=LONGEST_NAME)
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


def mean_and_lowest(values: Sequence[float], form: str) -> str:
    return f"{geometric_mean(values):{form}} ({min(values):{form}})" if values else ""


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


def saved_arithmetic(rows: Sequence[Row]) -> Iterator[Text]:
    if any(row.done and row.done.multiply_adds < row.work.multiply_adds for row in rows):
        yield Text(
            "Speeds count the direct way's multiply-adds. Winograd does fewer, "
            'and its "of limit" counts only those.'
        )


def _variant_table(race: str, rows: list[Row]) -> Table:
    headers, cells = _measures(rows)
    best = ratios.leaders(rows)
    mark, meaning = ("=", "tied for fastest") if len(best) > 1 else ("*", "fastest")
    made = table(race, f"variant ({mark} {meaning})", *headers, "× scalar")
    times = ratios.medians(rows)
    scalar = ratios.medians(row for row in rows if row.kernel and row.kernel.isa == "scalar")
    for row in rows:
        seconds = times.get(row.entrant)
        wins = row.entrant in best
        ratio = [f"{min(scalar.values()) / seconds:.1f}"] if scalar and seconds else []
        name = row.entrant + f" {mark}" * wins
        made.add_row(name, *cells(row), *ratio, style="bold" if wins else None)
    return made


def _operator_table(group: str, rows: list[Row]) -> Table:
    headers, cells = _measures(rows)
    rivals = ratios.by_rival(rows)
    made = table(group, "case", *headers, *(f"× {name}" for name in rivals))
    for race in ratios.races(rows):
        found = ratios.speedups(race)
        extra = [f"{found[name]:.2f}" if name in found else "" for name in rivals]
        made.add_row(text(race[0].name), *cells(race[0]), *extra)
    made.add_section()
    if len(own := ratios.shares(rows)) > 1:
        for label, summary in ("geometric mean", geometric_mean), ("lowest", min):
            extra = [f"{summary(values):.2f}" for values in rivals.values()]
            made.add_row(label, *[""] * 5, f"{summary(own):.0%}", *extra, style="bold")
    return made


def _layer_table(row: Row) -> Table:
    made = table(f"{row.name}: layers", "layer", "kernels", "time", "of total", "of limit", left=2)
    total = sum(layer.seconds for layer in row.layers)

    def times(seconds: float) -> tuple[str, str]:
        return duration(seconds), f"{seconds / total:.1%}"

    for layer in row.layers:
        kernels = "\n".join(layer.kernels)
        made.add_row(text(layer.name), kernels, *times(layer.seconds), f"{layer.share:.0%}")
        phases = {name: seconds for name, seconds in layer.phases.items() if seconds > TICK}
        for phase, seconds in phases.items() if len(phases) > 1 else ():
            made.add_row(text(f"  {phase}"), "", *times(seconds), style="dim")
    return made


def _phase_table(group: str, rows: list[Row]) -> Table:
    phases = list(dict.fromkeys(phase for row in rows for phase in row.phases))
    made = table(f"{group}: phases", "case", *phases, "workspace")
    for row in rows:
        times = [duration(row.phases[p]) if row.phases.get(p, 0) > TICK else "none" for p in phases]
        made.add_row(text(row.name), *times, size(row.workspace_bytes))
    return made


def failures(rows: Sequence[Row]) -> Iterator[Text]:
    for row in rows:
        if row.error:
            yield text(f"WRONG, so not timed: {row.name}: {row.error}", "bold red")


def report(rows: Sequence[Row]) -> Iterator[RenderableType]:
    """Every row that was timed."""
    for race in ratios.races(row for row in rows if row.kernel and not row.skipped):
        yield _variant_table(race[0].race, race)
    plain = ratios.plain_groups(rows)
    for group, members in ratios.operator_groups(rows).items():
        yield from (_layer_table(row) for row in members if row.layers)
        if group in plain:
            yield _operator_table(f"{group}: plain calls", plain[group])
        yield _operator_table(f"{group}: plan()", members)
        if phased := [row for row in members if row.phases]:
            yield _phase_table(group, phased)
