"""Turns variants into the files of the output folder.

*.h                     X-macro lists of the ISAs, formats and default tiles (committed)
lists/                  the lists that the build uses; wider than the above with --tiles all
src/                    one C file per variant, and the headers that they include
units/                  the variants of one template and ISA, compiled together
"""

import importlib
import pkgutil
import re
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import jinja2

from . import families
from .activations import ACTIVATIONS
from .formats import FORMATS
from .isa import ISAS
from .layout import laid_out
from .tables import Refused
from .variant import TEMPLATES, Variant
from .vocabulary.contract import Contract

BUILD_FOLDERS = ("lists", "src", "units")


def collect(explored: str | None = None) -> dict[str, list[Variant]]:
    """Every family's listed variants, and of all that fit the registers, those whose names match."""
    names = sorted(module.name for module in pkgutil.iter_modules(families.__path__))
    table = {}
    for name in names:
        variants = importlib.import_module(f"{families.__name__}.{name}").variants
        table[name] = list(variants(False))
        if explored is not None:
            listed = {v.name for v in table[name]}
            more = (v for v in variants(True) if v.name not in listed)
            table[name] += (replace(v, default=False) for v in more if re.search(explored, v.name))
    return table


def environment() -> jinja2.Environment:
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # So that a macro can stand on a line of its own, or within one.
        finalize=lambda value: value.strip("\n") if isinstance(value, str) else value,
    )
    result.globals["activations"] = ACTIVATIONS
    result.filters["product"] = lambda a, b: list(product(a, b))
    return result


def render(explored: str | None = None) -> dict[str, str]:
    """The text of every output file, by its path in the output folder."""
    templates = environment()

    def fill(template: str, **context: object) -> str:
        comment = "#" if ".cmake" in template else "//"
        banner = f"{comment} Generated from templates/{template}. Do not edit.\n"
        return banner + templates.get_template(template).render(context)

    def lists(folder: str, table: dict[str, list[Variant]]) -> dict[str, str]:
        files = {name: fill("build/list.h.j2", variants=table[name]) for name in table}
        files["kernels"] = fill("build/kernels.h.j2", families=table, isas=ISAS)
        files["formats"] = fill("build/formats.h.j2", formats=FORMATS)
        return {f"{folder}{name}.h": text for name, text in files.items()}

    table = collect(explored)
    committed = collect()
    listed = {v.name for variants in committed.values() for v in variants}
    if explored and sum(map(len, table.values())) == len(listed):
        raise Refused(f"ONLY={explored!r} matches the name of no tile that is not listed already")
    files = lists("", committed) | lists("lists/", table)
    for header in sorted(TEMPLATES.glob("*.h")):
        files[f"src/{header.name}"] = fill(header.name)
    contracts = {}
    for isa in ISAS:
        files[f"src/isa_{isa.name}.h"] = text = fill(f"isa/{isa.vocabulary}.h.j2", isa=isa)
        contracts[isa.name] = Contract(isa, text)

    units: dict[str, list[Variant]] = defaultdict(list)
    for v in (variant for variants in table.values() for variant in variants):
        if f"src/{v.name}.c" in files:
            raise ValueError(f"two variants are named {v.name}")
        text = laid_out(fill(v.template_file, v=v, isa=v.isa, **v.context))
        files[f"src/{v.name}.c"] = text
        contracts[v.isa.name].check(v.template_file, text)
        for name in re.findall(r'#include "(?!isa_)(.+)"', text):
            contracts[v.isa.name].check(name, files[f"src/{name}"])
        # Tiles that are only being explored have units of their own, so the rest need no new build.
        explores = "" if v.name in listed else f"_{v.tile[1]}"
        units[f"{v.template or v.family}_{v.isa.name}{explores}"].append(v)
    for name in sorted({variants[0].template_file for variants in units.values()}):
        # `ukern export` has no templates to hand out, so it gives their opening comments.
        contract = (TEMPLATES / name).read_text().partition("#}")[0]
        stem = name.removesuffix(".c.j2")
        files[f"src/{stem}_contract.h"] = fill("build/contract.h.j2", contract=contract)
    for unit, variants in units.items():
        files[f"units/{unit}.c"] = fill("build/unit.c.j2", variants=variants)
    files["units/units.cmake"] = fill("build/units.cmake.j2", isas=ISAS, units=units)
    return files


def changed(folder: Path, files: dict[str, str]) -> list[str]:
    """The files whose text in `folder` is missing or different."""
    return [
        name
        for name, text in files.items()
        if not (folder / name).exists() or (folder / name).read_text() != text
    ]


def leftovers(folder: Path, files: dict[str, str]) -> list[str]:
    """Files of an earlier run that this one does not produce."""
    patterns = ("*.h", *(f"{name}/*" for name in BUILD_FOLDERS))
    found = (path.relative_to(folder).as_posix() for p in patterns for path in folder.glob(p))
    return sorted(name for name in found if name not in files)


def write(folder: Path, files: dict[str, str]) -> int:
    """Brings `folder` up to date, touching only what changed. Returns how many files did."""
    for name in leftovers(folder, files):
        (folder / name).unlink()
    names = changed(folder, files)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(files[name])
    return len(names)
