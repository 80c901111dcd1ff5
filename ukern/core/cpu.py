"""This CPU: its name, caches and usable instruction sets."""

import os
from functools import cache
from typing import NamedTuple

from .._native import ffi, lib
from .topology import Caches as Caches
from .topology import read_caches, read_text


class Isa(NamedTuple):
    name: str
    arch: str  # "any", "x86", "arm" or "wasm"
    model: str  # a CPU that has it, as LLVM names them
    flags: str
    vector_bytes: int
    capabilities: frozenset[str]  # generator/isa.py explains them
    features: int  # the UK_CPU_* bits that it needs
    built: bool

    @property
    def usable(self) -> bool:
        """Whether it is built, offered by this CPU, and not above UKERN_MAX_ISA."""
        return self.name in in_use()


@cache
def isas() -> dict[str, Isa]:
    """Every ISA of the kernel lists, lowest first."""
    found = {}
    for row in lib.uk_isas[0 : lib.uk_isa_count]:
        texts = row.name, row.arch, row.model, row.flags, row.capabilities
        name, arch, model, flags, can = (ffi.string(text).decode() for text in texts)
        traits = row.vector_bytes, frozenset(can.split()), row.features, bool(row.built)
        found[name] = Isa(name, arch, model, flags, *traits)
    return found


@cache
def in_use() -> tuple[str, ...]:
    """The names of the ISAs that this process may run, lowest first."""
    names = list(isas())
    cap = os.environ.get("UKERN_MAX_ISA", "").strip().lower() or names[-1]
    if cap not in names:
        raise ValueError(f"UKERN_MAX_ISA is {cap!r}; it must be one of {', '.join(names)}")
    features, allowed = lib.uk_cpu_features(), list(isas().values())[: names.index(cap) + 1]
    return tuple(isa.name for isa in allowed if isa.built and not isa.features & ~features)


@cache
def caches() -> Caches:
    return read_caches()


@cache
def name() -> str:
    """The model, with the numbers that tell generations apart where the name does not."""
    lines = read_text("/proc/cpuinfo").split("\n\n")[0].splitlines()
    info = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = ", ".join(f"{key.split()[-1]} {info[key]}" for key in keys if key in info)
    brand = ffi.new("char[]", 128)
    lib.uk_system_text(b"machdep.cpu.brand_string", brand, len(brand))
    model = info.get("model name", ffi.string(brand).decode() or os.uname().machine)
    return f"{model} ({numbers})" if numbers else model
