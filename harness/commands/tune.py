"""Choose the variants, layouts, block sizes and thread thresholds for this CPU."""

from argparse import ArgumentParser, Namespace
from itertools import chain, zip_longest

from ukern.core import kernels, tuning
from ukern.core.choices import Decision
from ukern.core.groups import grouped

from .. import families, files, terminal
from ..bench.measuring import standard_cases
from ..filters import matching
from ..operators.network import file_case
from ..trial import Case
from ..tuner import DEFAULT_BUDGET
from ..tuner.search import search
from ..tuner.subjects import of_case


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL.onnx", help="tune for this model alone")
    parser.add_argument("--filter", metavar="RE", help="only the cases or variants that match")
    parser.add_argument(
        "--budget", type=float, default=DEFAULT_BUDGET, metavar="SECONDS",
        help="stop by then (default: %(default)g)",
    )  # fmt: skip


def _family_cases(family: str, pattern: str | None) -> list[Case]:
    """The cases that the matching variants of a family are timed on."""
    variants = [k for k in kernels.family(family) if k.supported and matching(pattern, [k.name])]
    named = {
        f"{family}/{k.type}/{case.name}": case.build
        for k in variants
        for case in families.family(family).cases(k)
    }
    return [Case(name, build, family) for name, build in named.items()]


def _cases(pattern: str | None) -> list[Case]:
    """Each list takes its turn, so that a small budget reaches them all."""
    cases = [case for case in standard_cases() if matching(pattern, [case.name])]
    covered = families.defining("standard") if cases else {}
    for family in dict.fromkeys(k.family for k in kernels.variants().values()):
        cases += [] if family in covered else _family_cases(family, pattern)
    turns = zip_longest(*grouped(cases, lambda case: case.group).values())
    return list(filter(None, chain.from_iterable(turns)))


def run(args: Namespace) -> int:
    def wanted(decision: Decision) -> bool:
        names = decision.key, *map(str, decision.values)
        return not args.model or bool(matching(args.filter, names))

    files.refuse_inputs([tuning.path()], files.model_files(args.model))
    if args.model:
        subjects = [of_case(file_case(args.model), general=False)]
        call = subjects[0].build({}) if args.filter else None
        if call and not any(map(wanted, call.packing + call.plan({}, 1).program.decisions)):
            raise ValueError(f"--filter {args.filter!r} matches no class or variant of this model")
    elif not (subjects := [of_case(case) for case in _cases(args.filter)]):
        raise ValueError(f"--filter {args.filter!r} matches no case and no supported variant")

    outcome = search(subjects, args.budget, wanted)
    console = terminal.console()
    for part in outcome.report():
        console.print(part)
    return 130 if outcome.interrupted else 1 if outcome.rejected else 0
