"""List the kernel variants."""

import json
from argparse import ArgumentParser, Namespace

from ..filters import selected_variants

FIELDS = (
    "name", "family", "isa", "supported", "type", "strategy", "element_size", "rows", "columns",
)  # fmt: skip


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--filter", metavar="RE", help="only variants whose name matches")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(args: Namespace) -> int:
    variants = selected_variants(args.filter)
    if args.json:
        print(json.dumps([{f: getattr(k, f) for f in FIELDS} for k in variants], indent=1))
        return 0
    width = max(len(k.name) for k in variants)
    for k in variants:
        print(f"{k.name:<{width}}  {'supported' if k.supported else f'skipped: needs {k.isa}'}")
    return 0
