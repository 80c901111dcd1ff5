"""Run random cases through every variant, and every operator under every ISA cap."""

import secrets
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from math import isfinite

from .. import terminal
from ..fuzzer.targets import targets


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--filter", metavar="RE", help="only the variants and operators that match")
    add("--budget", type=float, default=60, metavar="SECONDS", help="default: %(default)g")
    add("--seed", type=int, metavar="N", help="repeats an earlier run")


def run(args: Namespace) -> int:
    if not (isfinite(args.budget) and args.budget > 0):
        raise ValueError(f"--budget must be a positive number of seconds, not {args.budget:g}")
    if not (chosen := targets(args.filter)):
        raise ValueError(f"--filter {args.filter!r} matches no supported variant and no operator")
    if not find_spec("hypothesis"):
        raise ImportError("fuzzing needs hypothesis, which the `fuzz` extra installs")
    from ..fuzzer.search import search

    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    print(f"seed {seed}", flush=True)
    with terminal.progress_bar("fuzzing") as show:
        findings = search(chosen, args.budget, seed, show)

    for name, reason in findings.skipped.items():
        print(f"skipped {name}: {reason}")
    print(f"{findings.cases.total()} cases on {len(findings.cases)} of {len(chosen)} targets")
    if findings.failure:
        target, outcome = findings.failure
        print(f"FAILED {target.name}: {outcome.fault}\nshrunk case:")
        for note in (*outcome.notes, f"choices {outcome.choices}"):
            print(f"  {note}")
        options = f"--filter '^{target.name}$' --seed {seed} --budget {args.budget:g}"
        print(f"replay: ukern fuzz {options}")
        return 1
    if findings.interrupted:
        return 130
    if not findings.cases:
        raise ValueError("no case was run")
    print("no fault found")
    return 0
