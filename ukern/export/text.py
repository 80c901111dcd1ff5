"""Spells users' text and plain data in C."""

import re
from collections.abc import Iterable, Sequence

WIDTH = 110
LONGEST_TEXT = 300  # characters; with four bytes each, they stay within the 4095 that C promises
LONGEST_NAME = 48


def quoted(text: str) -> str:
    """A string literal, which is harmless in a comment too."""
    text = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "..."

    def spelled(c: str) -> str:
        if c in '"\\?':  # two question marks could start a trigraph
            return "\\" + c
        if c.isprintable():
            return c
        return "".join(f"\\{byte:03o}" for byte in c.encode(errors="backslashreplace"))

    return '"' + "".join(map(spelled, text)) + '"'


def identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    """One for each name. They differ in upper case too, and the prefix keeps them from being keywords."""
    found: dict[str, str] = {}
    for name in names:
        stem = unique = prefix + "_".join(re.findall("[A-Za-z0-9]+", name))[:LONGEST_NAME]
        count = 1
        while unique.upper() in found:
            unique = f"{stem}_{(count := count + 1)}"
        found[unique.upper()] = unique
    return list(found.values())


def braced(items: Sequence[str]) -> str:
    """An initialiser: on one line if it is short, and else on lines that are filled."""
    if sum(map(len, items)) + 2 * len(items) < WIDTH - 30 and not any("\n" in i for i in items):
        return "{" + (", ".join(items) or "0") + "}"
    lines: list[str] = []
    is_open = False
    for item in items:
        if is_open and len(lines[-1]) + len(item) < WIDTH - 10 and "\n" not in item:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
        is_open = "\n" not in item
    return "{\n  " + "\n".join(lines).replace("\n", "\n  ") + "\n}"
