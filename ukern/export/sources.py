"""The text of every file of an export."""

import re
import textwrap
from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path
from string import Template

from ..core import cpu
from ..core.groups import grouped
from ..core.kernels import Kernel
from .selection import Uses

OWN = Path(__file__).resolve().parent / "c"
# The wheel carries the generated C and the runtime in one folder; a checkout has them at its top.
_WHEEL, _CHECKOUT = OWN.parent / "kernels", OWN.parents[2]
HEADER = "ukern_kernels.h"
# By family: the file in c/ that makes a whole operation of its variants.
OPERATIONS = {
    "transpose": "ukern_transpose",
    "qadd": "ukern_qadd",
    "gemm": "ukern_product",
    "dot": "ukern_product",
}


@cache
def _paths() -> dict[str, Path]:
    roots = [_WHEEL] if _WHEEL.is_dir() else [_CHECKOUT / "generated/src", _CHECKOUT / "runtime"]
    return {path.name: path for root in (*roots, OWN) for path in root.rglob("*") if path.is_file()}


def known_names() -> Container[str]:
    """Of every file that some export copies."""
    return _paths().keys()


def _read(name: str) -> str:
    if name not in _paths():
        raise FileNotFoundError(f"this installation lacks {name}; in a checkout, run `make`")
    return _paths()[name].read_text(encoding="utf-8")


def _with_includes(files: dict[str, str]) -> dict[str, str]:
    """Adds the headers that the files include, and the sources of those headers."""
    files, unread = dict(files), list(files)
    while unread:
        for header in re.findall(r'^#include "(.+)"', files[unread.pop()], re.MULTILINE):
            source = header.removesuffix(".h") + ".c"
            for name in {header, *({source} & _paths().keys())} - files.keys():
                files[name] = _read(name)
                unread.append(name)
    return files


def variant_files(k: Kernel) -> dict[str, str]:
    """Its source, and all that this includes."""
    return _with_includes({f"{k.name}.c": _read(f"{k.name}.c")})


def _template(k: Kernel) -> str:
    """As the banner of its source names it."""
    return _read(f"{k.name}.c").partition("templates/")[2].partition(".")[0]


def _declarations(variants: Sequence[Kernel], uses: Uses) -> Iterator[str]:
    for template, own in grouped(variants, _template).items():
        yield f"\n// -- The template {template} --\n//"
        yield _read(f"{template}_contract.h").partition("\n")[2]
        for k in own:
            if classes := ", ".join(re.sub(r"[^\w/.+-]", "_", c) for c in uses.get(k.name, ())):
                yield from (f"// {line}" for line in textwrap.wrap(f"Chosen for {classes}.", 96))
            yield f"uk_{k.signature}_fn {k.name};"


def _row(k: Kernel) -> str:
    names = ", ".join(f'"{name}"' for name in (k.name, k.family, k.type, k.strategy))
    numbers = f"{k.element_size}, {k.rows}, {k.columns}, {cpu.isas()[k.isa].features}"
    return f"    {{{names}, {numbers}, (void (*)(void)){k.name}}},"


def _makefile(files: dict[str, str], variants: Sequence[Kernel]) -> str:
    units, rules = grouped(variants, lambda k: f"{_template(k)}_{k.isa}.o"), []
    for name, own in units.items():
        if flags := cpu.isas()[own[0].isa].flags:
            rules.append(f"{name}: ISA_FLAGS = {flags}")
        rules.append(" \\\n    ".join([f"{name}:", *(f"{k.name}.c" for k in own)]))
    plain = files.keys() - {f"{k.name}.c" for k in variants}
    return Template(_read("Makefile.in")).safe_substitute(
        units=" ".join(units),
        drivers=" ".join(sorted(f"{name[:-2]}.o" for name in plain if name.endswith(".c"))),
        headers=" ".join(sorted(name for name in plain if name.endswith(".h"))),
        rules="\n".join(rules),
    )


def sources(variants: Sequence[Kernel], uses: Uses) -> dict[str, str]:
    operations = sorted({OPERATIONS[k.family] for k in variants if k.family in OPERATIONS})
    files = {f"{name}.c": _read(f"{name}.c") for name in [*(k.name for k in variants), *operations]}
    files[HEADER] = Template(_read(f"{HEADER}.in")).substitute(
        operations="\n".join(_read(f"{name}.h.in") for name in operations),
        signatures=_read("signatures.h").partition("\n")[2],
        variants="\n".join(_declarations(variants, uses)),
    )
    rows = "\n".join(map(_row, variants))
    files["ukern_variants.c"] = Template(_read("ukern_variants.c.in")).substitute(rows=rows)
    files = _with_includes(files)
    return files | {"Makefile": _makefile(files, variants)}
