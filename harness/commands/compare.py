"""Show what changed between two runs of `ukern bench --json`. Exits 1 on a regression."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from rich.table import Table

from .. import terminal
from ..bench import comparison, verdicts
from ..bench.tables import duration, table, text
from ..bench.verdicts import Change, Verdict

STYLES = {Verdict.SLOWER: "red", Verdict.FASTER: "green", Verdict.INCONCLUSIVE: "yellow"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument(
        "--threshold", type=float, default=5, metavar="PERCENT",
        help="the least change to report (default: %(default)g)",
    )  # fmt: skip
    parser.add_argument("--all", action="store_true", help="list the inconclusive benchmarks too")


def _table(title: str, changes: Sequence[Change]) -> Table:
    made = table(title, "benchmark", "old", "spread", "new", "spread", "time", "")
    for change in changes:
        old, new = ((duration(t.median), f"{t.spread:.0%}") for t in (change.old, change.new))
        verdict = text(change.verdict, STYLES[change.verdict])
        made.add_row(text(change.name), *old, *new, f"{change.fraction:+.1%}", verdict)
    return made


def run(args: Namespace) -> int:
    if not 0 <= args.threshold < math.inf:
        raise ValueError(f"--threshold must be a percentage from 0, not {args.threshold}")
    old, new = comparison.read(args.old), comparison.read(args.new)
    shared, broken = old.timings.keys() & new.timings.keys(), sorted(new.wrong - old.wrong)
    if not shared and not old.timings.keys() & broken:
        raise ValueError(f"cannot compare {args.old} and {args.new}: no benchmark is timed in both")

    console = terminal.console()
    if old.cpu != new.cpu:
        console.print(text(f"the CPUs differ: {old.cpu or 'unknown'}, then {new.cpu or 'unknown'}"))
    found = verdicts.compare(old, new, args.threshold / 100)
    if abs(found.drift) >= 0.01:
        console.print(f"the machine drifted by {found.drift:+.1%}, which no verdict counts")
    given = {verdict: [c for c in found.changes if c.verdict == verdict] for verdict in Verdict}
    slower, doubts = given[Verdict.SLOWER], given[Verdict.INCONCLUSIVE]
    if real := slower + given[Verdict.FASTER]:
        console.print(_table("changes beyond noise and drift", real))
    if doubts and args.all:
        console.print(_table("too noisy to tell", doubts))
    for name in broken:
        console.print(text(f"now WRONG: {name}", "bold red"))
    if shared:
        counts = ", ".join(f"{len(own)} {verdict}" for verdict, own in given.items())
        controls = f", {found.controls} controls" * bool(found.controls)
        console.print(f"{len(shared)} compared: {counts}{controls}")
    if found.changes:
        mean = geometric_mean(1 + change.fraction for change in found.changes) - 1
        least = max(found.luck, args.threshold / 100)
        doubt = f"these runs can show no change under {least:.0%}"
        console.print(f"time in geometric mean {mean:+.1%}; {doubt}")
    if doubts and not args.all:
        console.print(
            "--all lists the inconclusive ones; `make compare` or an idle machine may settle them"
        )
    for path, own in (args.old, old), (args.new, new):
        if alone := len(own.timings) - len(shared):
            console.print(text(f"{alone} timed only in {path}"))
    return 1 if slower or broken else 0
