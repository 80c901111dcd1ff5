"""The outcome of a race, as lines of text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import expm1, isfinite

from ukern.core.groups import grouped
from ukern.core.text import printable

from .estimates import Verdict
from .ledger import CASE_THRESHOLD, LIST_THRESHOLD, LOAD, PLAN, RUN, Finding, Ledger

MOST_CASES = 20  # under one heading


def _figure(found: Finding | None) -> str:
    if found is None:
        return ""
    margin, word = found.estimate.margin(), found.verdict.value
    interval = f"{margin:.1%}" if isfinite(margin) else "?"
    return f"{expm1(found.estimate.mean):+7.1%} ± {interval:>5} {word:12}"


def _some(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if rows := list(lines):
        yield f"\n{heading} ({len(rows)}):"
        yield from (f"  {printable(row)}" for row in rows[:MOST_CASES])
        if len(rows) > MOST_CASES:
            yield f"  and {len(rows) - MOST_CASES} more"


def _table(ledger: Ledger) -> Iterator[str]:
    runs, plans = ledger.lists(), ledger.lists(PLAN)
    rows = [(title, found, plans.get(title)) for title, found in runs.items()]
    if overall := ledger.overall(RUN):
        rows.append(("all", overall, ledger.overall(PLAN)))
    width = max((len(title) for title, _, _ in rows), default=0)
    yield "The working tree's time against the base's: geometric means, with 95% intervals.\n"
    yield f"{'list':{width}} cases passes {'running':>15}{'planning':>29}"
    for title, run, plan in rows:
        counts = f"{len(run.names):5} {run.estimate.samples:6}"
        yield f"{title:{width}} {counts} {_figure(run)} {_figure(plan)}"
    for title, found in ledger.lists(LOAD).items():
        yield f"{'loading ' + title:{width + 42}} {_figure(found)}"


def _tally(findings: Iterable[Finding]) -> str:
    counts = Counter(found.verdict for found in findings)
    return ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict)


def lines(ledger: Ledger) -> Iterator[str]:
    yield from _table(ledger)
    cases = ledger.cases()
    ranked = sorted(cases.items(), key=lambda item: -abs(item[1].estimate.mean))
    for verdict in Verdict.SLOWER, Verdict.FASTER:
        rows = (f"{_figure(f)} {name}" for name, f in ranked if f.verdict is verdict)
        yield from _some(f"Cases that are {verdict.value}", rows)
    doubts = (
        f"{_figure(f)} {name}"
        for name, f in ranked
        if f.suspect and f.estimate.mean > max(f.estimate.margin(), CASE_THRESHOLD)
    )
    yield from _some("Cases that may be slower, or unlucky; a filter gives them more time", doubts)
    changed = ledger.exact & ledger.other_bits
    yield from _some("Exact results that changed", sorted(changed))
    reasons = grouped(ledger.left_out, lambda name: printable(ledger.left_out[name]))
    for reason, names in reasons.items():
        yield from _some(f"Not compared, since {reason}", names)

    yield f"\nLists, to {LIST_THRESHOLD:.0%}: {_tally(ledger.lists().values())}."
    yield f"Cases, to {CASE_THRESHOLD:.0%}: {_tally(cases.values())}."
    floats = cases.keys() - ledger.exact
    yield (
        f"Kept their bits: {len(ledger.exact - changed)} of {len(ledger.exact)} exact results, "
        f"and {len(floats - ledger.other_bits)} of {len(floats)} float ones, which need not."
    )
