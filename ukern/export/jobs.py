"""The back end that prints a program as C initialisers. As in core/linking.py, the C declarations say
what each field is, so nothing here knows any one driver."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import ffi
from ..core.linking import job_type, role
from ..core.program import ENDLESS, Job, Program
from ..core.views import ARENA, FIRST_ARRAY
from .text import braced, quoted

ACTIVATIONS: dict[int, str] = ffi.typeof("enum uk_activation").elements
ZERO = "0"


def _number(ctype: Any, value: Any) -> str:
    if ctype.cname not in ("float", "double"):
        return "SIZE_MAX / 2" if value == ENDLESS and ctype.cname == "size_t" else str(int(value))
    value = float(ffi.cast(ctype, value))
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
    if repr(value) == "0.0":
        return ZERO
    if ctype.cname == "double":
        return repr(value)
    # Unlike str, this keeps every digit that is needed under any print options.
    return f"{float(np.format_float_scientific(np.float32(value)))!r}f"


class Printer:
    """Collects the definitions that its initialisers point to, each once, and what they call."""

    def __init__(self, constant: Callable[[int], int]) -> None:
        """`constant` gives the place among the weights of the constant with an index."""
        self.definitions: list[str] = []
        self.kernels: dict[str, None] = {}
        self.drivers: set[str] = set()
        self._constant = constant
        self._names: dict[tuple[str, str], str] = {}

    def define(self, type: str, stem: str, text: str, suffix: str = "") -> str:
        """The name of a constant with this initialiser."""
        if (type, text) not in self._names:
            name = self._names[type, text] = f"{stem}_{len(self._names)}"
            self.definitions.append(f"static const {type} {name}{suffix} = {text};")
        return self._names[type, text]

    def _ref(self, slot: int, offset: int) -> str:
        if slot < 0:
            return f"IN_WEIGHTS({self._constant(~slot) + offset})"
        if slot >= FIRST_ARRAY:
            return f"IN_ARRAY({slot - FIRST_ARRAY}, {offset})"
        assert slot == ARENA or not offset, "a job holds no address"
        return f"IN_ARENA({offset})" if slot == ARENA else ZERO

    def _job(self, job: Job) -> str:
        text = self._aggregate(job_type(job.driver).item, job.fields)
        return "&" + self.define(f"uk_{job.driver}_job", job.driver, text)

    def _aggregate(self, ctype: Any, value: Any) -> str:
        return "{0}" if (text := self.value(ctype, value)) == ZERO else text

    def _members(self, ctype: Any, value: Any) -> list[str]:
        types = {name: field.type for name, field in ctype.fields}
        given = value if isinstance(value, dict) else dict(zip(types, value, strict=False))
        texts = {name: self.value(types[name], given[name]) for name in types if name in given}
        if "activation" in texts and given["activation"]:
            texts["activation"] = ACTIVATIONS[given["activation"]]
        return [f".{name} = {text}" for name, text in texts.items() if text != ZERO]

    def _array(self, item: Any, values: Any) -> str:
        texts = [self.value(item, value) for value in values]
        if item.kind != "primitive":
            texts = [f"[{i}] = {text}" for i, text in enumerate(texts) if text != ZERO]
        return braced(texts) if set(texts) - {ZERO} else ZERO

    def _pointer(self, item: Any, value: Any) -> str:
        if isinstance(value, dict):
            return f"&(const {item.cname}){self._aggregate(item, value)}"
        if not value:
            return ZERO
        text = "{0}" if (text := self._array(item, value)) == ZERO else text
        if isinstance(value, bytes):
            return self.define(item.cname, "table", text, f"[{len(value)}]")
        return f"(const {item.cname}[{len(value)}]){text}"

    def value(self, ctype: Any, value: Any) -> str:
        """ZERO for what may be left out."""
        match role(ctype):
            case "ref":
                return self._ref(*value)
            case "driver":
                self.drivers.add(value)
                return f"uk_drive_{value}"
            case "kernel":
                self.kernels[value] = None
                return str(value)
            case "job":
                return self._job(value)
            case "struct":
                return braced(items) if (items := self._members(ctype, value)) else ZERO
            case "array":
                return self._array(ctype.item, value)
            case "pointer":
                return self._pointer(ctype.item, value)
        return _number(ctype, value)

    def program(self, program: Program) -> str:
        """Defines `program`, with each step's label over its jobs."""
        fields, step_type, steps = program.fields(), ffi.typeof("uk_step"), list[str]()
        for step, own in zip(program.steps, fields.pop("steps"), strict=True):
            self.definitions.append(f"\n// Step {len(steps)}: {quoted(step.label)}")
            steps.append("{" + ", ".join(self._members(step_type, own)) + "}")
        listed = "".join(f"  {step},\n" for step in steps) or "  {0},\n"
        whole = braced([".steps = steps", *self._members(ffi.typeof("uk_program"), fields)])
        return "\n".join([
            *self.definitions,
            f"\nstatic const uk_step steps[] = {{\n{listed}}};",
            f"\nstatic const uk_program program = {whole};",
        ])  # fmt: skip
