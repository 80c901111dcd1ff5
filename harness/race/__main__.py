"""Race the build of a commit against the working tree's.

The status is 1 if something is slower, fails or changed an exact result, and 2 if the race
could not be run to its end.
"""

import re
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ..terminal import progress_bar
from . import builds, report
from .pairs import pair
from .passes import Race

SECONDS = 170


def _arguments() -> Namespace:
    parser = ArgumentParser(prog="make compare", description=__doc__)
    add = parser.add_argument
    add("base", metavar="BASE", help="a commit")
    add("pattern", nargs="?", metavar="RE", help="only the variants and cases whose name matches")
    add("--filter", metavar="RE", help="the same")
    add("--seconds", type=float, default=SECONDS, help=f"for all passes (default: {SECONDS})")
    args = parser.parse_intermixed_args()
    if not args.seconds > 0:
        parser.error("--seconds must be above 0")
    if args.filter and args.pattern:
        parser.error("give one filter")
    pattern = args.filter or args.pattern or ""
    try:
        args.filter = re.compile(pattern)
    except re.error as error:
        parser.error(f"the filter {pattern!r} is not a regular expression: {error}")
    return args


def _compare(args: Namespace) -> int:
    checkout = Path(__file__).resolve().parents[2]
    base = builds.built(checkout, builds.resolve(checkout, args.base))
    with TemporaryDirectory(dir=base.parent) as name:
        folder = Path(name)
        roots = builds.snapshot(base, folder / "old"), builds.snapshot(checkout, folder / "new")
        race = Race(partial(pair, roots, folder), args.filter.search)
        if not race.ledger.groups:
            pattern = args.filter.pattern
            raise ValueError(f"the filter {pattern!r} matches nothing that both builds have")
        whole = True
        try:
            with progress_bar("racing") as show:
                race.run(args.seconds, show)
        except KeyboardInterrupt:
            whole = False
    for line in report.lines(race.ledger):
        print(line.rstrip())
    return 1 if race.ledger.failed() else 0 if whole and race.ledger.groups else 2


if __name__ == "__main__":
    try:
        sys.exit(_compare(_arguments()))
    except (ValueError, RuntimeError, OSError) as error:
        print(f"make compare: {error}", file=sys.stderr)
        sys.exit(2)
