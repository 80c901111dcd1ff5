"""Show what changed between two runs of `ukern bench --json`. Exits 1 on a regression."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import geometric_mean

from .. import comparison, terminal
from ..tables import duration, table, text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument(
        "--threshold", type=float, default=5, metavar="PERCENT",
        help="the least change to report (default: %(default)g)",
    )  # fmt: skip


def run(args: Namespace) -> int:
    if not 0 <= args.threshold < math.inf:
        raise ValueError(f"--threshold must be a percentage from 0, not {args.threshold}")
    old, new = comparison.read(args.old), comparison.read(args.new)
    shared, broken = comparison.changes(old, new), sorted(new.wrong - old.wrong)
    if not shared and not old.timings.keys() & broken:
        raise ValueError(f"cannot compare {args.old} and {args.new}: no benchmark is timed in both")

    console = terminal.console()
    if old.cpu != new.cpu:
        console.print(text(f"the CPUs differ: {old.cpu or 'unknown'}, then {new.cpu or 'unknown'}"))
    if abs(drift := comparison.clock_drift(old, new)) >= 0.01:
        console.print(
            f"the clock went from {old.mhz:.0f} to {new.mhz:.0f} MHz, which counts as noise"
        )
    real = [change for change in shared if change.is_real(args.threshold / 100, drift)]
    made = table("changes beyond noise", "benchmark", "old", "spread", "new", "spread", "time", "")
    for change in real:
        cells = (c for t in change[1:] for c in (duration(t.median), f"{t.spread:.0%}"))
        verdict = text("slower", "red") if change.fraction > 0 else text("faster", "green")
        made.add_row(text(change.name), *cells, f"{change.fraction:+.1%}", verdict)
    if real:
        console.print(made)
    for name in broken:
        console.print(text(f"now WRONG: {name}", "bold red"))
    slower = sum(change.fraction > 0 for change in real)
    if shared:
        mean = geometric_mean(c.new.median / c.old.median for c in shared) - 1
        console.print(
            f"{len(shared)} compared: {slower} slower, {len(real) - slower} faster, "
            f"{len(shared) - len(real)} within {args.threshold:g}% or the runs' spread; "
            f"time in geometric mean {mean:+.1%}"
        )
    for path, own in (args.old, old), (args.new, new):
        if alone := len(own.timings) - len(shared):
            console.print(text(f"{alone} timed only in {path}"))
    return 1 if slower or broken else 0
