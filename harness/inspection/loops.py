"""Finds the inner loop in a compiler's assembly, and what it holds."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Syntax(NamedTuple):
    """Patterns for one architecture's instructions."""

    branch: str  # its group is the label
    multiply: str  # of vectors or floats
    vector: str  # the group tells registers apart
    general: str
    stack: str  # an operand in the function's own frame
    frame: str  # the same, in a function that keeps a frame pointer
    sets_frame: str


SYNTAXES = {
    "x86": Syntax(
        r"^j\w+\s+(\.\w+)$",
        r"^(?:\{\w+\} )?v?(?:fn?m(?:add|sub)|mul[ps]|pmul|pmadd|pdp|dpbf)",
        r"%[xyz]mm(\d+)",
        r"%(?:[re]?([abcd])[xlh]|[re]?(si|di|bp)l?|r(\d+)[dwb]?)\b",
        r"\(%rsp",
        r"\(%rbp",
        r"movq\s+%rsp, %rbp",
    ),
    "arm": Syntax(
        r"^(?:b\.?\w{0,2}|[ct]bn?z)\s.*?(\.\w+)$",
        r"^(?:f(?:n?m[al][dlsa]|n?msub|mul)|(?:[su]|us|su|bf)(?:dot|mmla|ml[as]l|mull)|sq\w*mul|(?:mla|mls|mul)\s+v)",
        r"\b[vqdshb](\d+)\b",
        r"\b[xw](\d+)\b",
        r"\[sp\b",
        r"\[x29\b",
        r"(?:mov|add)\s+x29, sp",
    ),
}


class Loop(NamedTuple):
    function: str
    instructions: list[str]
    multiplies: list[str]
    vector_registers: int
    general_registers: int
    spills: list[str]  # the instructions that use the stack


def _functions(assembly: str) -> Iterator[tuple[str, list[str]]]:
    """Each one's name, and its labels and instructions."""
    parts = re.split(r"^([A-Za-z_][\w.$]*):.*$", assembly, flags=re.MULTILINE)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        lines = (" ".join(re.split(r"# |//|^#", line)[0].split()) for line in body.splitlines())
        yield name, [line for line in lines if line and (line[0] != "." or line[-1] == ":")]


def _innermost(lines: list[str], syntax: Syntax) -> Iterator[list[str]]:
    """From a label to a branch back to it, with no such loop inside, and no way out but a test."""
    labels = {line[:-1]: i for i, line in enumerate(lines) if line[-1] == ":"}
    targets = ((i, re.search(syntax.branch, line)) for i, line in enumerate(lines))
    spans = [(labels[t[1]], i) for i, t in targets if t and labels.get(t[1], i) < i]
    for start, end in spans:
        body = [line for line in lines[start : end + 1] if line[-1] != ":"]
        nested = any(start <= s and e < end for s, e in spans)
        # Compilers move rare blocks out of line, and their jump back makes no loop.
        leaves = any(re.match(r"ret|jmp |b \.", line) for line in body[:-1])
        if not (nested or leaves):
            yield body


def _registers(pattern: str, body: list[str]) -> int:
    return len({"".join(found) for line in body for found in re.findall(pattern, line)})


def inner_loop(assembly: str, arch: str, preferred: str = "") -> Loop | None:
    """Of all innermost loops, the one with the most multiplies, or else the most work on vectors.

    If the function `preferred` has any, the others do not count.
    """
    syntax, loops = SYNTAXES[arch], []
    for name, lines in _functions(assembly):
        framed = any(re.match(syntax.sets_frame, line) for line in lines)
        stack = f"{syntax.stack}|{syntax.frame}" if framed else syntax.stack
        for body in _innermost(lines, syntax):
            multiplies = [line for line in body if re.match(syntax.multiply, line)]
            spills = [line for line in body if re.search(stack, line)]
            registers = _registers(syntax.vector, body), _registers(syntax.general, body)
            loops.append(Loop(name, body, multiplies, *registers, spills))

    def weight(loop: Loop) -> tuple[bool, bool, int, int, int]:
        vectors = sum(bool(re.search(syntax.vector, line)) for line in loop.instructions)
        # A loop of matrix multiplies has a tail with as many, which feeds half of each with zeros.
        loads = sum(line.startswith("ld") for line in loop.instructions)
        matrices = any("mmla" in line for line in loop.multiplies)
        work = loads * matrices if loop.multiplies else vectors
        named = loop.function.partition(".")[0] == preferred
        is_own = not loop.function.startswith("activate_")  # the epilogue's second pass is shared
        return named, is_own, len(loop.multiplies), work, -len(loop.instructions)

    return max(loops, key=weight, default=None)
