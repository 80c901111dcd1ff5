"""Rewrites the table of operators in docs/models.md from the operators themselves."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from ukern.networks.operators.base import OnnxOperator, operators

HEAD = "| Operators | Limits |\n|---|---|\n"
FOLDED = "only on constants and shapes"


def table() -> str:
    """A row for the operators of each module, apart from those with limits of their own."""
    rows: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for name, kind in sorted(operators().items(), key=lambda item: ("." in item[0], item[0])):
        if kind.runs(name):
            rows[False, kind.__module__, kind.limits].append(name)
        elif kind.refusal == OnnxOperator.refusal:
            rows[True, "", FOLDED].append(name)
    lines = (f"| {', '.join(rows[key])} | {key[2]} |\n" for key in sorted(rows))
    return HEAD + "".join(lines)


def refreshed(page: str) -> str:
    new, count = re.subn(rf"{re.escape(HEAD)}(\|.*\n)*", lambda _: table(), page)
    if count != 1:
        raise ValueError(f"the page has {count} tables of operators")
    return new


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text()))
