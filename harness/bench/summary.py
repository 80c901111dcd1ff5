"""A run on a page or two. Without peers, its length depends on neither the CPU nor the variants."""

import re
from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ukern.core.groups import grouped
from ukern.core.target import host

from . import ceilings
from .measuring import MEMCPY, OWN, Row
from .ratios import by_rival, leaders, main_contest, operator_groups, plain_groups, races, shares
from .tables import duration, failures, mean_and_lowest, saved_arithmetic, table, text

WIDTH = 120
MOST_FAILURES = 5
# A brief report has a row for each type of these, and for one type of any other family.
MAIN_FAMILIES = "depthwise", "gemm", "qadd", "transpose"
# A run is noisy if more than a fifth of its timings on one thread have a spread this wide.
WIDE_SPREAD, NOISY_FRACTION = 0.1, 0.2


def _compact(title: str, *headers: str, left: int = 1) -> Table:
    made = table(title, *headers, left=left)
    made.show_edge, made.padding = False, (0, 1, 0, 0)
    return made


def _clipped(line: Text, width: int = WIDTH) -> Text:
    line.truncate(width, overflow="ellipsis")
    return line


def _speed(rows: Sequence[Row]) -> str:
    arithmetic = all(row.work.multiply_adds for row in rows)
    speed = geometric_mean(
        max(2 * row.work.multiply_adds if arithmetic else row.work.bytes, 1) / row.timing.median
        for row in rows
        if row.timing
    )
    return f"{speed / 1e9:.1f} {'Gop/s' if arithmetic else 'GB/s '}"


def _ceilings() -> Iterator[RenderableType]:
    yield Text("Ceilings of one core, measured in this run", "bold")
    for label, rates in (
        ("products, in Gop/s (a multiply-add is two)", ceilings.peaks()),
        ("elementwise, in Gop/s (32-bit lanes)", ceilings.elementwise()),
        ("bandwidth, in GB/s", ceilings.bandwidths()),
    ):
        figures = ", ".join(f"{name} {rate / 1e9:.0f}" for name, rate in rates.items())
        yield Text(f"  {label + ':':<44} {figures}")
    yield '"of limit" is the least time that the ceilings allow, over the time taken: 100% is perfect.'


def _families(rows: Sequence[Row], brief: bool) -> Iterator[RenderableType]:
    groups = grouped((row for row in rows if row.kernel and row.timing), lambda row: row.group)
    if not groups:
        return
    title = "Kernels: the best variant of each family and type"
    if brief:
        title = "Kernels: the best variant of each family, in its main types"
        groups = {
            group: groups[group]
            for family, own in grouped(groups, lambda group: group.partition("/")[0]).items()
            for group in own
            if family in MAIN_FAMILIES
            or group == (f"{family}/f32" if f"{family}/f32" in own else own[0])
        }
    made = _compact(title, "family", "best variant", "case", "lead", "speed", "of limit", left=4)
    for group, members in groups.items():
        contest = main_contest(members)
        best, *tied = leaders(contest)
        own = [row for row in contest if row.entrant == best]
        case = own[0].race.removeprefix(f"{group}/") if len(own) == 1 else f"mean of {len(own)}"
        unmatched = "clear" if len(contest) > len(own) else "alone"
        lead = f"tie of {len(tied) + 1}" if tied else unmatched
        made.add_row(
            _clipped(text(group), 14), _clipped(text(best), 46), _clipped(text(case), 22), lead,
            _speed(own), f"{geometric_mean(shares(own)):.0%}",
        )  # fmt: skip
    yield made
    yield "In a tie, this run cannot tell that many variants apart; the one named had the best median."


def _operators(rows: Sequence[Row]) -> Iterator[RenderableType]:
    lists = grouped((row for row in rows if not row.kernel), lambda row: row.group)
    most = {name: max(row.threads for row in own) for name, own in lists.items()}
    ends = (row for own in lists.values() for row in own if row.threads in (1, most[row.group]))
    title = "Operators through plan(): geometric mean (lowest) of each list"
    made = _compact(title, "list", "cases", "speed", "of limit", f"× {MEMCPY}")
    for group, members in operator_groups(ends).items():
        if own := [row for row in members if row.entrant == OWN and row.timing]:
            copies = mean_and_lowest(by_rival(members).get(MEMCPY, ()), ".2f")
            of_limit = mean_and_lowest(shares(own), ".0%")
            made.add_row(text(group), str(len(own)), _speed(own), of_limit, copies)
    if made.rows:
        yield made
        yield from saved_arithmetic(rows)


def _peers(rows: Sequence[Row]) -> Iterator[RenderableType]:
    title = "Times faster than the peers: geometric mean (lowest) of each list"
    made = _compact(title, "list", "against", "plain call", "plan()", left=2)
    plain = plain_groups(rows)
    for group, members in operator_groups(rows).items():
        ways = by_rival(plain.get(group, ())), by_rival(members)
        for i, rival in enumerate(name for name in ways[0] | ways[1] if name != MEMCPY):
            cells = (mean_and_lowest(way.get(rival, ()), ".2f") for way in ways)
            made.add_row(text("" if i else group), rival, *cells)
    if made.rows:
        yield made
        yield "A plain call takes NumPy's own arrays and makes a new result, on both sides."
        yield "Beside plan(), the arrays are aligned, and a peer writes into a given result if it can."


def _answers(rows: Sequence[Row]) -> Iterator[RenderableType]:
    headers = "case", "runtime", "call", "load and first call", "mean error", "largest error"
    made = _compact("Networks: each runtime's plain call", *headers, left=2)
    for race in races(row for row in rows if row.answer):
        for i, row in enumerate(race):
            assert row.answer and row.timing
            mean, largest, start = row.answer
            made.add_row(
                text("" if i else row.race.removesuffix("/plain")), row.entrant,
                duration(row.timing.median), duration(start) if start else "", f"{mean:.1e}",
                f"{largest:.1e}",
            )  # fmt: skip
    if made.rows:
        yield made
        yield "Errors are shares of an output's range. In 8 bits, the reference rounds as ukern does."
        yield "A runtime that is installed and not listed cannot run that case."


def _bfloat16(rows: Sequence[Row]) -> Iterator[Text]:
    asked = any(re.search("bf16|bfloat16", row.group) for row in rows if not row.kernel)
    if asked and not host().gains_by_bfloat16:
        yield Text(
            "No bfloat16 instructions that beat float32 are in use on this CPU, "
            "so the bfloat16 lists show nothing of their speed.",
            "bold yellow",
        )


def noise(rows: Sequence[Row]) -> Iterator[Text]:
    spreads = [row.timing.spread for row in rows if row.timing and row.threads == 1]
    if not spreads:
        return
    wide = sum(spread > WIDE_SPREAD for spread in spreads) / len(spreads)
    facts = f"the median spread is {median(spreads):.1%}, "
    facts += f"and {wide:.0%} of the timings vary by over {WIDE_SPREAD:.0%}."
    if wide > NOISY_FRACTION:
        yield Text(f"This run was NOISY: {facts}", "bold yellow")
        yield Text(
            "Take its figures as rough. An idle machine, or more --passes, gives steadier ones."
        )
    else:
        yield Text(f"This run was steady: {facts}")


def _tally(rows: Sequence[Row], brief: bool) -> Iterator[Text]:
    right = [row for row in rows if row.timing]
    variants = len({row.entrant for row in right if row.kernel})
    cases = sum(row.entrant == OWN and not row.plain for row in right)
    counts = f"{variants} variants and {cases} cases of operators"
    yield Text(f"Checked against NumPy, then timed: {counts}.")
    isas = {row.entrant: row.kernel.isa for row in rows if row.skipped and row.kernel}
    if isas:
        needs = ", ".join(dict.fromkeys(isas.values()))
        yield _clipped(Text(f"{len(isas)} variants were skipped, since they need {needs}."))
    yield from _bfloat16(rows)
    yield from noise(rows)
    wrong = list(failures(rows))
    yield from map(_clipped, wrong[:MOST_FAILURES]) if brief else wrong
    if brief and len(wrong) > MOST_FAILURES:
        yield Text(f"and {len(wrong) - MOST_FAILURES} more WRONG, which --all lists", "bold red")


def report(rows: Sequence[Row], brief: bool = True) -> Iterator[RenderableType]:
    """Unless it is `brief`, it gives every wrong result in full."""
    sections = (
        _ceilings(), _peers(rows), _answers(rows), _families(rows, brief), _operators(rows),
        _tally(rows, brief),
    )  # fmt: skip
    for parts in filter(None, map(list, sections)):
        yield from (Text(), *parts)
