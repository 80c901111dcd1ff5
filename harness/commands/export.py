"""Write variants as plain C11, with whole operations on top, a header and a Makefile."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ukern.core import tuning
from ukern.core.kernels import Kernel
from ukern.core.text import printable
from ukern.export import folder, selection, sources

from .. import families
from ..bench.measuring import selected_variants


def chosen_by_library(variants: Sequence[Kernel]) -> selection.Uses:
    """Those that the tuning file names, and those that plans now take on their families' cases."""
    uses = defaultdict(set)
    for key, knobs in tuning.in_force().items():
        for value in knobs.values():
            uses[str(value)].add(key)
    cases = {
        (k.family, k.type, case.name): case
        for k in variants
        for case in families.family(k.family).cases(k)
    }
    for case in cases.values():
        program = case.build().plan().program
        for name in program.kernels:
            uses[name] |= {d.key for d in program.decisions if d.value == name}
    return {k.name: sorted(uses[k.name]) for k in variants if k.name in uses}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--filter", metavar="RE", help="only variants whose name matches")
    add("--tuned", action="store_true", help="only those that the library chooses on this CPU")
    add("--isa", action="append", default=[], help="any ISA, or several (default: this CPU's)")
    add("-o", "--output", type=Path, required=True, metavar="DIR")


def run(args: Namespace) -> int:
    isas = [isa.strip().lower() for given in args.isa for isa in given.split(",")]
    tuned = chosen_by_library if args.tuned else None
    variants, uses = selection.select(selected_variants(args.filter), isas, tuned)
    output = args.output.expanduser()
    folder.write(output, sources.sources(variants, uses))
    if args.tuned and not tuning.in_force():
        print("nothing is tuned for this CPU, so these are the defaults; `ukern tune` tunes")
    where = printable(str(output))
    print(f"{len(variants)} variants in {where}: run make there, read {sources.HEADER}")
    return 0
