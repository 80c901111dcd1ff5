"""Write variants as plain C11, with whole operations on top, a header and a Makefile."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ukern.core import tuning
from ukern.core.text import printable

from ..export import folder, selection, sources


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--filter", metavar="RE", help="only variants whose name matches")
    add("--tuned", action="store_true", help="only those that the library chooses on this CPU")
    add("--isa", action="append", default=[], help="any ISA, or several (default: this CPU's)")
    add("-o", "--output", type=Path, required=True, metavar="DIR")


def run(args: Namespace) -> int:
    isas = [isa.strip().lower() for given in args.isa for isa in given.split(",")]
    variants, uses = selection.select(args.filter, isas, args.tuned)
    output = args.output.expanduser()
    folder.write(output, sources.sources(variants, uses))
    if args.tuned and not tuning.in_force():
        print("nothing is tuned for this CPU, so these are the defaults; `ukern tune` tunes")
    print(
        f"{len(variants)} variants in {printable(str(output))}: run make there, read {sources.HEADER}"
    )
    return 0
