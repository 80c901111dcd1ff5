"""Check and time every supported variant and the operators' standard cases, or a model."""

import json
import secrets
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib.util import find_spec
from itertools import chain

from rich.console import Group

from ukern.core import cpu
from ukern.core.files import write
from ukern.core.methods import ALGORITHMS, PRECISIONS, Method

from .. import files, terminal
from ..arguments import named_shape, whole_number, whole_numbers
from ..bench import measuring, passes, peers, results, summary, sweep, tables
from ..filters import matching
from ..operators.network import file_case
from ..operators.networks.inputs import Given

HINTS = (
    "",
    "For rows, --filter RE shows those that match, and --all every one.",
    "--json FILE (which `ukern compare` reads) and --html FILE (with charts) hold everything:",
    '  make bench ARGS="--json run.json --html run.html"',
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL.onnx", help="time this model and each of its layers")
    add("--filter", metavar="RE", help="only variants and cases whose name matches, row by row")
    add("--all", action="store_true", help="show every row, not the summary alone")
    add("--threads", type=whole_numbers, metavar="1,2", help="default: 1; for networks, 1 to all")
    racing = "race plain calls and plans against the installed peers"
    add("--peers", action="store_true", help=racing)
    add("--layers", action="store_true", help="show each step of every case")
    add(
        "--passes", type=partial(whole_number, 1), metavar="N",
        help=f"processes to time in; more are steadier (default: {passes.PASSES}; for a sweep, 1)",
    )  # fmt: skip
    add("--json", type=files.output_file, metavar="FILE", help="write Google Benchmark's format")
    add("--html", type=files.output_file, metavar="FILE", help="write a page of charts")
    group = parser.add_argument_group("for MODEL.onnx")
    add = group.add_mutually_exclusive_group().add_argument
    add("--inputs", metavar="FILE.npz", help="its inputs by name (default: random ones)")
    add(
        "--shape", type=named_shape, action="append", metavar="[NAME=]1x3x224x224",
        help="the shape of a random input; give it once for each",
    )  # fmt: skip
    group.add_argument("--algorithm", choices=ALGORITHMS, help="as for ukern.load")
    group.add_argument("--precision", choices=PRECISIONS, help="as for ukern.load; for peers too")
    add = parser.add_argument_group("random cases").add_argument
    add("--sweep", action="store_true", help="time drawn cases beside the best installed peer")
    add("--plain", action="store_true", help="in a sweep, race plain calls, which allocate results")
    add("--seed", type=partial(whole_number, 0), metavar="N", help="default: a fresh one")
    add(
        "--cases", type=partial(whole_number, 1), metavar="N",
        help=f"how many to draw (default: {sweep.DEFAULT_CASES})",
    )  # fmt: skip


def _check(args: Namespace) -> None:
    if args.sweep and (args.model or args.layers):
        raise ValueError("--sweep draws its own cases: drop MODEL and --layers")
    if not args.sweep and (args.seed is not None or args.cases or args.plain):
        raise ValueError("--seed, --cases and --plain go with --sweep")
    if not args.model and (args.inputs or args.shape or args.algorithm or args.precision):
        raise ValueError("--inputs, --shape, --algorithm and --precision go with MODEL.onnx")
    read = chain(files.model_files(args.model), filter(None, [args.inputs]))
    files.refuse_inputs((args.json, args.html), read)
    if args.html and not find_spec("matplotlib"):
        raise ImportError("--html needs the `plots` extra: pip install 'ukern[plots]'")


def _races(args: Namespace) -> list[measuring.Race]:
    if args.sweep:
        count = args.cases or sweep.DEFAULT_CASES
        return sweep.sweep_races(args.seed, count, args.filter, args.threads, args.plain)
    if args.model:
        method = Method(args.algorithm or "auto", args.precision or "float32")
        case = file_case(args.model, Given(args.inputs, tuple(args.shape or ())), method)
        counts = args.threads or measuring.network_threads()
        races = [partial(measuring.race_operator, case, n, args.peers, True) for n in counts]
        return [*races] if matching(args.filter, [case.name]) else []
    operators = measuring.operator_races(args.filter, args.threads, args.peers, args.layers)
    return measuring.variant_races(args.filter) + operators


def run(args: Namespace) -> int:
    _check(args)
    if args.sweep and args.seed is None:
        args.seed = secrets.randbelow(1_000_000)
    races = partial(_races, args)
    if not races():
        raise ValueError(f"--filter {args.filter!r} matches no variant and no case")
    console = terminal.console()
    console.print(cpu.name() + f", seed {args.seed}" * args.sweep)
    missing = [name for name in peers.NEEDS if name not in peers.installed()]
    if missing and (args.peers or args.sweep):
        console.print(f"not installed: {', '.join(missing)}; the `peers` extra has them")
    brief = not (args.all or args.filter or args.model or args.layers or args.sweep)
    if brief:
        console.print("Checking and timing every variant and operator, which takes some minutes.")

    rows = passes.measure(races, args.passes or (1 if args.sweep else passes.PASSES))
    if args.sweep:
        shown = whole = list(sweep.report(rows))
    else:
        details, totals = list(tables.report(rows)), list(summary.report(rows, brief=False))
        whole = totals + details
        shown = [*summary.report(rows), *HINTS] if brief else details + totals
    try:
        console.print(Group(*shown))
    finally:  # the files are wanted even if the output's reader has gone
        if args.json:
            write(args.json, json.dumps(results.document(rows), indent=1) + "\n")
        if args.html:
            from ..bench.report.page import page

            write(args.html, page(rows, terminal.plain(whole)))
    return 1 if any(row.error for row in rows) else 0
