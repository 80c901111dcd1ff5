"""The folder of exported variants, with whole operations on top of them."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core import cpu
from ...core.groups import grouped
from ...core.kernels import Kernel
from .. import folder
from ..sources import filled, known_names, read, template_of, unit_of, with_includes
from .choices import Choices
from .selection import Uses

HEADER = "ukern_kernels.h"
# By family: the file in c/operations/ that makes a whole operation of its variants.
OPERATIONS = {
    "transpose": "ukern_transpose",
    "qadd": "ukern_qadd",
    "gemm": "ukern_product",
    "dot": "ukern_product",
}


def _declarations(variants: Sequence[Kernel], uses: Uses) -> Iterator[str]:
    for template, own in grouped(variants, template_of).items():
        yield f"\n// -- The template {template} --\n//"
        yield read(f"{template}_contract.h").partition("\n")[2]
        for k in own:
            if classes := ", ".join(re.sub(r"[^\w/.+-]", "_", c) for c in uses.get(k.name, ())):
                yield from (f"// {line}" for line in textwrap.wrap(f"Chosen for {classes}.", 96))
            yield f"uk_{k.signature}_fn {k.name};"


def _row(k: Kernel) -> str:
    names = ", ".join(f'"{name}"' for name in (k.name, k.family, k.type, k.strategy))
    numbers = f"{k.element_size}, {k.rows}, {k.columns}, {cpu.isas()[k.isa].features}"
    return f"    {{{names}, {numbers}, (void (*)(void)){k.name}}},"


def _makefile(files: dict[str, str], variants: Sequence[Kernel]) -> str:
    units, rules = grouped(variants, lambda k: f"{unit_of(k)}.o"), []
    for name, own in units.items():
        if flags := cpu.isas()[own[0].isa].flags:
            rules.append(f"{name}: ISA_FLAGS = {flags}")
        rules.append(" \\\n    ".join([f"{name}:", *(f"{k.name}.c" for k in own)]))
    plain = files.keys() - {f"{k.name}.c" for k in variants}
    return filled(
        "operations/Makefile",
        units=" ".join(units),
        drivers=" ".join(sorted(f"{name[:-2]}.o" for name in plain if name.endswith(".c"))),
        headers=" ".join(sorted(name for name in plain if name.endswith(".h"))),
        rules="\n".join(rules),
    )


def write_kit(variants: Sequence[Kernel], uses: Uses, chosen: Choices, path: Path) -> None:
    operations = sorted({OPERATIONS[k.family] for k in variants if k.family in OPERATIONS})
    files = {f"{name}.c": read(f"{name}.c") for name in [*(k.name for k in variants), *operations]}
    files[HEADER] = filled(
        f"operations/{HEADER}",
        operations="\n".join(filled(f"operations/{name}.h") for name in operations),
        signatures=read("signatures.h").partition("\n")[2],
        variants="\n".join(_declarations(variants, uses)),
    )
    lists = {
        kind: "".join(f"  &(const ukern_{kind}_table){row},\n" for row in rows)
        for kind, rows in chosen.rows.items()
    }
    files["ukern_variants.c"] = filled(
        "operations/ukern_variants.c", **lists, tables=chosen.tables.text,
        includes='#include "product.h"\n' * bool(chosen.rows["product"]),
        indices="\n".join(f"  INDEX_{k.name}," for k in variants),
        rows="\n".join(map(_row, variants)),
    )  # fmt: skip
    files = with_includes(files)
    files["Makefile"] = _makefile(files, variants)
    folder.write(path, files, HEADER, known_names().__contains__)
