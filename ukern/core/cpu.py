"""This CPU: its name, caches and usable instruction sets."""

import os
from functools import cache
from typing import NamedTuple

from .._native import ffi, lib

SYSFS_CACHES = "/sys/devices/system/cpu/cpu0/cache"


class Isa(NamedTuple):
    name: str
    flags: str
    vector_bytes: int
    capabilities: frozenset[str]  # generator/isa.py explains them
    features: int  # the UK_CPU_* bits that it needs
    built: bool

    @property
    def usable(self) -> bool:
        """Whether it is built, offered by this CPU, and not above UKERN_MAX_ISA."""
        return self.name in in_use()


class Caches(NamedTuple):
    l1: int = 32 << 10
    l2: int = 512 << 10
    l3: int = 8 << 20


def read_text(path: str) -> str:
    """A system file's text; empty where a sandbox or another OS lacks it."""
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


@cache
def isas() -> dict[str, Isa]:
    """Every ISA of the kernel lists, lowest first."""
    found = {}
    for row in lib.uk_isas[0 : lib.uk_isa_count]:
        name, flags, can = (ffi.string(s).decode() for s in (row.name, row.flags, row.capabilities))
        capabilities = frozenset(can.split())
        found[name] = Isa(
            name, flags, row.vector_bytes, capabilities, row.features, bool(row.built)
        )
    return found


@cache
def in_use() -> tuple[str, ...]:
    """The names of the ISAs that this process may run, lowest first."""
    names = list(isas())
    cap = os.environ.get("UKERN_MAX_ISA", "").strip().lower() or names[-1]
    if cap not in names:
        raise ValueError(f"UKERN_MAX_ISA is {cap!r}; it must be one of {', '.join(names)}")
    features, allowed = (
        lib.uk_cpu_features(),
        map(isas().__getitem__, names[: names.index(cap) + 1]),
    )
    return tuple(isa.name for isa in allowed if isa.built and not isa.features & ~features)


@cache
def caches() -> Caches:
    """The data caches of one core, in bytes."""
    sizes = {}
    for index in range(5):
        level, kind, size = (
            read_text(f"{SYSFS_CACHES}/index{index}/{field}").strip()
            for field in ("level", "type", "size")
        )
        if kind != "Instruction" and level in ("1", "2", "3") and size[:-1].isdigit():
            sizes[f"l{level}"] = int(size[:-1]) << (20 if size[-1] == "M" else 10)
    return Caches(**{level: size for level, size in sizes.items() if size >= 8 << 10})


@cache
def name() -> str:
    """The model, with the numbers that tell generations apart where the name does not."""
    lines = read_text("/proc/cpuinfo").split("\n\n")[0].splitlines()
    info = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = ", ".join(f"{key.split()[-1]} {info[key]}" for key in keys if key in info)
    model = info.get("model name", os.uname().machine)
    return f"{model} ({numbers})" if numbers else model
