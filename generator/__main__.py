"""`python -m generator`: writes the generated folder, or checks its committed lists."""

import argparse
import re
import sys
from pathlib import Path

from . import render
from .tables import Refused
from .variant import TEMPLATES


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="generator", description=__doc__, fromfile_prefix_chars="@"
    )
    parser.add_argument("--output", type=Path, default=TEMPLATES.parent / "generated")
    parser.add_argument("--tiles", choices=("default", "all"), default="default")
    parser.add_argument("--only", default="", metavar="RE", help="with all: only names that match")
    parser.add_argument("--check", action="store_true", help="fail on a stale list; write nothing")
    args = parser.parse_args()

    if args.only and args.tiles != "all":
        parser.error("--only goes with --tiles all")
    try:
        files = render.render(args.only if args.tiles == "all" else None)
    except Refused as refusal:
        sys.exit(str(refusal))
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if args.check:
        stale = render.changed(args.output, files) + render.leftovers(args.output, files)
        if lists := [name for name in stale if "/" not in name]:
            sys.exit(f"stale kernel lists: {', '.join(lists)}; run `make generate` and commit them")
        return
    variants = sum(name.startswith("src/uk_") for name in files)
    print(f"{variants} variants, {render.write(args.output, files)} files rewritten")


if __name__ == "__main__":
    main()
