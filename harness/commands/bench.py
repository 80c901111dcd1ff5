"""Check and time every supported variant, and the operators on their standard cases."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from ukern.core import cpu

from .. import bench, peers, results, tables, terminal


def thread_counts(text: str) -> list[int]:
    parts = text.split(",")
    if not all(part.strip().isdecimal() and int(part) >= 1 for part in parts):
        raise ArgumentTypeError(f"{text!r} is not a list of thread counts such as 1,2")
    return list(dict.fromkeys(map(int, parts)))


def output_file(text: str) -> Path:
    """Checked at once, so that a long run is not lost to a typo."""
    path = Path(text)
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise ArgumentTypeError(f"{text!r} must be a file in a folder that exists")
    return path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--filter", metavar="RE", help="only variants and cases whose name matches")
    parser.add_argument("--threads", type=thread_counts, metavar="1,2", help="for the operators")
    parser.add_argument("--peers", action="store_true", help="time the installed peers too")
    parser.add_argument(
        "--json", type=output_file, metavar="FILE", help="Google Benchmark's format"
    )


def run(args: Namespace) -> int:
    races = bench.variant_races(args.filter)
    races += bench.operator_races(args.filter, args.threads or [1], args.peers)
    if not races:
        raise ValueError(f"--filter {args.filter!r} matches no variant and no case")
    console = terminal.console()
    console.print(cpu.name())
    if args.peers and (missing := [name for name in peers.NEEDS if name not in peers.installed()]):
        console.print(f"not installed: {', '.join(missing)}; the `peers` extra has them")

    rows = [row for race in terminal.progress(races, "timing") for row in race()]
    if args.json:
        args.json.write_text(json.dumps(results.document(rows), indent=1) + "\n")
    for part in tables.report(rows):
        console.print(part)
    return 1 if any(row.error for row in rows) else 0
