"""Indents and wraps generated C, so that a macro need not know where it is called from."""

from collections.abc import Iterator

WIDTH = 120


def _wrapped(line: str, indent: int) -> Iterator[str]:
    rest = " " * indent + line
    while len(rest) > WIDTH and "//" not in rest and (cut := rest.rfind(", ", 0, WIDTH)) > 0:
        yield rest[: cut + 1]
        rest = " " * (indent + 4) + rest[cut + 2 :]
    yield rest


def laid_out(source: str) -> str:
    """Indented by its braces. A line of spaces alone, as an empty macro leaves, is dropped."""
    lines: list[str] = []
    depth = unfinished = 0  # open braces, and the lines so far of a statement that goes on
    for raw in source.splitlines():
        line = raw.strip()
        if not raw or line.startswith("#"):
            lines.append(line)
        elif line:
            lines += _wrapped(line, 2 * (depth - line.startswith("}") + unfinished))
            if code := line.partition("//")[0].rstrip():
                depth += code.count("{") - code.count("}")
                nests = code.startswith(("for ", "if "))
                unfinished = 0 if code[-1] in ";{}" else unfinished + (nests or not unfinished)
    return "\n".join(lines) + "\n"
