"""The folder of an exported function: its own files, and the kernels and drivers that it calls."""

import json
import re
import zlib
from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path

from .._native import lib
from ..core import cpu, kernels
from ..core.cpu import Isa
from ..core.files import Chunks
from ..core.groups import grouped
from ..core.kernels import Kernel
from ..core.views import FIRST_ARRAY, round_up
from . import folder, sources
from .function import Function
from .jobs import Printer
from .parameters import Parameter, parameters
from .text import LONGEST_NAME, braced, quoted
from .weights import LINE, Weights

PREFIX = "uk_"  # of every file that is not named for the export, but for the Makefile and main.c
RESERVED = re.compile(r"(?i)uk(_.*)?|ukern_.*|main|math|string")
# Objects are linked with 32-bit offsets, and WebAssembly's pointers are no wider.
MOST_BYTES = 2**31 - (16 << 20)
TESTS = {"x86": "defined(__x86_64__)", "arm": "defined(__aarch64__)", "wasm": "defined(__wasm32__)"}
MACHINES = {"x86": "x86-64", "arm": "64-bit Arm", "wasm": "WebAssembly", "any": "any CPU"}
PROTOTYPE = re.compile(r"^(?!static|typedef)\w[\w ]* \*?(uk_\w+)\(", re.MULTILINE)


def _runtime(used: Sequence[Kernel], program: str) -> dict[str, str]:
    """The files that the program needs, under their own names."""
    files = {"program.c": sources.read("run_alone.c"), "jobs.c": program, "names.h": ""}
    for unit, own in grouped(used, sources.unit_of).items():
        files[f"{unit}.c"] = "\n".join(sources.read(f"{k.name}.c") for k in own)
    return sources.with_includes(files)


def _renamed(files: dict[str, str], name: str, used: Sequence[Kernel]) -> dict[str, str]:
    """So that neither a file nor a symbol meets that of another export, or a user's."""
    headers = "".join(text for file, text in files.items() if file.endswith(".h"))
    symbols = [*sorted(set(PROTOTYPE.findall(headers))), *(k.name for k in used)]
    defines = "".join(f"#define {symbol} {name}_{symbol}\n" for symbol in symbols)
    renamed = {f"{PREFIX}names.h": sources.filled("model/names.h", defines=defines)}
    for file, text in files.items():
        start = '#include "names.h"\n' * file.endswith(".c")
        text = sources.INCLUDE.sub(rf'#include "{PREFIX}\1"', start + text)
        renamed.setdefault(
            PREFIX + file, text.replace("#include HEADER", f'#include "{name}.h"', 1)
        )
    return renamed


def _rules(used: Sequence[Kernel], isas: Sequence[Isa]) -> str:
    lines = []
    for isa in (isa for isa in isas if isa.flags):
        units = sorted({f"{PREFIX}{sources.unit_of(k)}.o" for k in used if k.isa == isa.name})
        lines.append(f"FLAGS_{isa.name} ?= {isa.flags}")
        lines.append(f"{' '.join(units)}: ISA_FLAGS = $(FLAGS_{isa.name})")
    return "\n".join(lines)


def _order(file: str) -> tuple[bool, str]:
    """The jobs come first, since they say if the compiler is for another machine."""
    return file != f"{PREFIX}jobs.c", file


def _checks(f: Function, given: Sequence[Parameter], upper: str) -> str:
    """What a call from Python checks before it runs the program."""
    needed = [f"!{p.identifier}" for p in given if p.view.nbytes]
    checks = f"  if ({' || '.join([*needed, '!workspace'])}) return {upper}_NULL_ARGUMENT;\n"
    if bound := f.program.interface.bound:
        [p] = (p for p in given if p.view.slot == FIRST_ARRAY + bound.input)
        value = f"(int64_t){p.identifier}[i]"
        checks += f"  for (size_t i = 0; i < {p.length}; i++)\n"
        checks += f"    if ({value} < -{bound.limit}LL || {value} >= {bound.limit}LL)"
        checks += f" return {upper}_OUT_OF_RANGE;\n"
    return checks


def _script(given: Sequence[Parameter], texts: dict[str, object]) -> str:
    def described(is_input: bool) -> str:
        ports = (p.as_json() for p in given if p.is_input == is_input)
        return "".join(f"\n  {json.dumps(port)}," for port in ports)

    return sources.filled(
        "wasm/model.mjs", **texts, inputs=described(True), outputs=described(False),
        imports=sources.filled("wasm/imports.js"),
    )  # fmt: skip


def _files(f: Function, name: str, is_wasm: bool) -> dict[str, str | Chunks]:
    weights, program, upper = Weights(), f.program, name.upper()
    printer = Printer(lambda index: weights.place(program.constants[index]))
    jobs, given = printer.program(program), parameters(f)
    arrays = {p.view.slot: f"(char *){p.identifier}" for p in given}
    for slot, array in f.built_in.items():
        arrays[slot] = f"(char *){name}_weights + {weights.place(array)}"
    workspace = round_up(program.workspace_bytes, LINE) + LINE
    held = weights.size + is_wasm * (workspace + sum(p.view.nbytes + LINE for p in given))
    if held > MOST_BYTES:
        what = "memory" if is_wasm else "weights"
        raise ValueError(
            f"it needs {held:,} bytes of {what}; an export takes {MOST_BYTES:,} at most"
        )

    used = [kernels.variants()[kernel] for kernel in printer.kernels]
    isas = [isa for isa in cpu.isas().values() if any(k.isa == isa.name for k in used)]
    arch = "wasm" if is_wasm else isas[-1].arch if isas else "any"
    title = f"{folder.banner()} Weights {weights.checksum()}."
    signature = ",\n    ".join([*(p.declaration for p in given), "void *workspace"])
    faults = [f"  case {lib.UK_FIRST_FAULT + i}: return {quoted(text)};\n"
              for i, text in enumerate(program.faults)]  # fmt: skip
    texts = {
        "name": name, "NAME": upper, "signature": signature, "machine": MACHINES[arch],
        "needs": ", ".join(isa.name for isa in isas if isa.features) or "no extension",
        "weight_bytes": weights.size, "first_fault": lib.UK_FIRST_FAULT, "title": title,
    }  # fmt: skip
    source = sources.filled(
        "model/jobs.c", **texts, jobs=jobs, workspace=workspace, test=TESTS.get(arch, "1"),
        includes="".join(sorted({f'#include "{sources.driver_header(d)}"\n' for d in printer.drivers})),
        kernels="".join(f"uk_{k.signature}_fn {k.name};\n" for k in used),
        features=hex(reduce(or_, (isa.features for isa in isas), 0)), faults="".join(faults),
        checks=_checks(f, given, upper), arrays=braced([arrays[slot] for slot in sorted(arrays)]),
    )  # fmt: skip
    texts["identity"] = f"{zlib.crc32(source.encode()):08x}"
    files: dict[str, str | Chunks] = {**_renamed(_runtime(used, source), name, used)}
    files[f"{name}.weights"] = weights.chunks(title)
    files[f"{PREFIX}weights.c"] = sources.filled(
        f"{'wasm' if is_wasm else 'model'}/weights.c", **texts
    )
    listed = {
        kind: " \\\n    ".join(sorted((f for f in files if f.endswith(suffix)), key=_order))
        for kind, suffix in (("sources", ".c"), ("headers", ".h"))
    }
    files[f"{name}.h"] = sources.filled(
        "model/model.h", **texts,
        table="".join(p.documented(max(len(p.identifier) for p in given)) for p in given),
        counts="".join(f"#define {upper}_{p.identifier.upper()}_COUNT {p.length}\n" for p in given),
    )  # fmt: skip
    common = sources.filled("model/Makefile", **texts, **listed, rules=_rules(used, isas))
    if is_wasm:
        files |= {header: sources.read(header) for header in ("math.h", "string.h")}
        files[f"{name}.mjs"] = _script(given, texts)
        files["Makefile"] = sources.filled("wasm/Makefile", **texts, common=common)
        return files
    files["Makefile"] = sources.filled("model/Makefile.native", **texts, common=common)
    files["main.c"] = sources.filled(
        "model/main.c", **texts, arrays="".join(f"  {p.as_row()},\n" for p in given),
        arguments="".join(f"data[{i}], " for i in range(len(given))), inputs=len(f.inputs),
    )  # fmt: skip
    return files


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    if not re.fullmatch(rf"[A-Za-z]\w{{0,{LONGEST_NAME}}}", name, re.ASCII):
        raise ValueError(
            f"name must be a letter and then up to {LONGEST_NAME} letters, digits or _, not {name!r}"
        )
    if RESERVED.fullmatch(name):
        raise ValueError(f"the name {name!r} is taken by an export's own files or symbols")
    return name


def write_library(f: Function, path: Path, name: str, is_wasm: bool = False) -> None:
    own = {"main.c", "math.h", "string.h", f"{check_name(name)}.mjs"}
    units = {f"_{isa}.c" for isa in cpu.isas()}

    def is_known(file: str) -> bool:
        rest = file.removeprefix(PREFIX)
        shipped = rest in sources.known_names() or rest.endswith(tuple(units))
        return file in own or (rest != file and shipped)

    folder.write(path, _files(f, name, is_wasm), f"{name}.h", is_known)
