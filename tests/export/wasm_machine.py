"""A third back end, for tests alone: it lays programs out as wasm32 does, and runs them in Node."""

import ctypes
import json
import os
import struct
import subprocess
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from string import Template

from ukern._native import ffi
from ukern.core import kernels
from ukern.core.arrays import address
from ukern.core.linking import job_type, role
from ukern.core.program import ENDLESS
from ukern.core.views import round_up
from ukern.export import sources
from ukern.export.weights import spanned
from ukern.harness.memory import POISON

ROOT = Path(__file__).parents[2]
FORMATS = {
    "size_t": "I", "ptrdiff_t": "i", "int": "i", "int32_t": "i", "int64_t": "q", "float": "f",
    "double": "d", "uint8_t": "B", "unsigned char": "B",
}  # fmt: skip
MARGIN, PAGES = 128, 4096


def build(folder):
    """Returns the names of the functions in the module's table."""
    used = [k for k in kernels.variants().values() if k.isa in ("wasm", "scalar")]
    drivers = [path for path in (ROOT / "runtime/drivers").glob("*.c") if "qadd" not in path.name]
    declared = "".join(path.with_suffix(".h").read_text() for path in drivers)
    names = [word.partition("(")[0] for word in declared.split() if word.startswith("uk_drive_")]
    table = "".join(f'#include "{path.stem}.h"\n' for path in drivers)
    table += "".join(f"uk_{k.signature}_fn {k.name};\n" for k in used)
    names += [k.name for k in used]
    table += f"void *const functions[] = {{{', '.join(names)}}};\n"
    (folder / "table.c").write_text(table)
    units = {ROOT / f"generated/units/{sources.unit_of(k)}.c" for k in used}
    files = [*sorted(units), *drivers, folder / "table.c", sources.OWN / "model/run_alone.c"]
    flags = sources.filled("wasm/Makefile").partition("REQUIRED = ")[2].partition("\n")[0].split()
    flags += [f"-I{ROOT / path}" for path in ("runtime", "runtime/drivers", "generated/src")]
    flags += [f"-I{sources.OWN / 'wasm'}", "-std=c11", "-ffp-contract=off", "-O2"]

    def compiled(file):
        command = "clang", *flags, "-Wall", "-Wextra", "-Werror", "-c", file, "-o", f"{file.stem}.o"
        subprocess.run(command, cwd=folder, check=True)
        return f"{file.stem}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compiled, files))
    options = "--no-entry", "--allow-undefined", "--stack-first", "-z", "stack-size=1048576"
    exports = "--export=uk_run", "--export=functions"
    subprocess.run(
        ["wasm-ld", *options, *exports, *objects, "-o", "all.wasm"], cwd=folder, check=True
    )
    script = Template(Path(__file__).with_suffix(".mjs.in").read_text())
    given = {"imports": sources.filled("wasm/imports.js"), "pages": PAGES, "count": len(names)}
    (folder / "machine.mjs").write_text(script.substitute(given))
    return names


@cache
def layout(ctype):
    """The size and alignment on wasm32, and of a struct the offset of each field."""
    if ctype.kind == "array":
        size, alignment, _ = layout(ctype.item)
        return size * ctype.length, alignment, {}
    if ctype.kind != "struct":
        size = struct.calcsize(FORMATS[ctype.cname]) if ctype.kind == "primitive" else 4
        return size, size, {}
    end, widest, offsets = 0, 1, {}
    for name, field in ctype.fields:
        size, alignment, _ = layout(field.type)
        offsets[name] = round_up(end, alignment)
        end, widest = offsets[name] + size, max(widest, alignment)
    return round_up(end, widest), widest, offsets


class Image:
    """The structs and constants of one program, from `base` on."""

    def __init__(self, program, base, functions):
        self.base, self.functions, self.bytes = base, functions, bytearray()
        self.constants = []
        for data, first in map(spanned, program.constants):
            self.constants.append((at := self.take(data.size)) + first)
            self.bytes[at - base : at - base + data.size] = data.tobytes()
        self.program = self.new(ffi.typeof("uk_program"), [program.fields()])

    def take(self, size):
        at = self.base + len(self.bytes)
        self.bytes += bytes(round_up(size + 1, 64))
        return at

    def new(self, item, values):
        at = self.take(len(values) * layout(item)[0])
        self.fill(item, values, at)
        return at

    def fill(self, item, values, at):
        for index, value in enumerate(values):
            self.put(item, value, at + index * layout(item)[0])

    def put(self, ctype, value, at):
        format = "I"
        match role(ctype):
            case "ref":
                slot, offset = value
                ref = (0, self.constants[~slot] + offset) if slot < 0 else value
                return struct.pack_into("<Ii", self.bytes, at - self.base, *ref)
            case "struct":
                types = {name: field.type for name, field in ctype.fields}
                given = value if isinstance(value, dict) else dict(zip(types, value, strict=False))
                for name, member in given.items():
                    self.put(types[name], member, at + layout(ctype)[2][name])
                return
            case "array":
                return self.fill(ctype.item, value, at)
            case "driver":
                value = self.functions[f"uk_drive_{value}"]
            case "kernel":
                value = self.functions[value]
            case "job":
                value = self.new(job_type(value.driver).item, [value.fields])
            case "pointer":
                value = [value] if isinstance(value, dict) else value
                value = self.new(ctype.item, value) if value else 0
            case _:
                format = FORMATS[ctype.cname]
                value = float(ffi.cast(ctype, value)) if format in "fd" else int(value)
                value = 2**31 - 1 if value == ENDLESS and format == "I" else value
        struct.pack_into(f"<{format}", self.bytes, at - self.base, value)


def spans_of(arrays):
    """The ranges of memory that they lie in, joined where they overlap."""
    spans = []
    for low, size in sorted((address(data), data.size) for data, _ in map(spanned, arrays)):
        if spans and low < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], low + size)
        elif size:
            spans.append([low, low + size])
    return spans


class Machine:
    def __init__(self, folder):
        self.folder, self.names, self.node, self.calls = folder, build(folder), None, 0

    def start(self):
        self.node = subprocess.Popen(
            ["node", "machine.mjs", "all.wasm"],
            cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        )  # fmt: skip
        self.facts = json.loads(self.node.stdout.readline())
        self.functions = dict(zip(self.names, self.facts["functions"], strict=True))

    def stop(self):
        if self.node:
            self.node.communicate()
            self.node = None

    def run(self, program, arrays):
        """On copies at the same places within their cache lines, between poison. Each array and the
        workspace take turns at the end of the memory, where a read past them traps."""
        if not self.node:
            self.start()
        image = Image(program, self.facts["base"], self.functions)
        pointers = image.take(4 * len(arrays))
        spans = spans_of(arrays)
        contents = [ctypes.string_at(low, high - low) for low, high in spans]
        contents.append(bytes([POISON]) * program.workspace_bytes)
        lines, places, end = [low % 64 for low, _ in spans] + [0], {}, self.facts["end"] + MARGIN
        self.calls += 1
        for index in sorted(range(len(contents)), key=lambda i: (i + self.calls) % len(contents)):
            places[index] = (end - MARGIN - len(contents[index]) - lines[index]) // 64 * 64 + lines[
                index
            ]
            end = places[index] - MARGIN
        assert end > image.base + len(image.bytes), "the case is too large for the memory"
        for slot, array in enumerate(arrays):
            for index, (low, high) in enumerate(spans):
                if low <= address(array) < high:
                    at = places[index] + address(array) - low
                    struct.pack_into("<I", image.bytes, pointers - image.base + 4 * slot, at)

        poison = bytes([POISON]) * MARGIN
        padded = [
            (
                places[i] - MARGIN,
                (poison + content + poison)[: self.facts["end"] - places[i] + MARGIN],
            )
            for i, content in enumerate(contents)
        ]
        request = {
            "pieces": [
                (at, b64encode(b).decode()) for at, b in ((image.base, image.bytes), *padded)
            ],
            "call": [image.program, pointers, places[len(spans)]],
            "wanted": [(at, at + len(b)) for at, b in padded],
        }
        print(json.dumps(request), file=self.node.stdin, flush=True)
        answer = json.loads(self.node.stdout.readline())
        if "trap" in answer:
            self.stop()
            raise AssertionError(answer["trap"])
        for index, (content, text) in enumerate(zip(contents, answer["pieces"], strict=True)):
            whole = b64decode(text)
            after = whole[MARGIN : MARGIN + len(content)]
            assert set(whole[:MARGIN] + whole[MARGIN + len(content) :]) == {POISON}, "a stray write"
            if index < len(spans) and after != content:
                ctypes.memmove(spans[index][0], after, len(after))
        return answer["status"]
