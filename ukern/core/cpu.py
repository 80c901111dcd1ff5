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
    built: bool
    usable: bool  # built, offered by the CPU, and not above UKERN_MAX_ISA

    @property
    def masks(self) -> bool:
        """Whether its kernels move part of a vector as cheaply as all of it."""
        return "-mavx512bw" in self.flags

    @property
    def fuses(self) -> bool:
        """Whether its multiply-adds round once."""
        return "-mfma" in self.flags or self.name.startswith("neon")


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
    rows = {ffi.string(row.name).decode(): row for row in lib.uk_isas[0 : lib.uk_isa_count]}
    names = list(rows)
    cap = os.environ.get("UKERN_MAX_ISA", "").strip().lower() or names[-1]
    if cap not in rows:
        raise ValueError(f"UKERN_MAX_ISA is {cap!r}; it must be one of {', '.join(names)}")
    features, allowed = lib.uk_cpu_features(), names[: names.index(cap) + 1]
    return {
        name: Isa(
            name,
            ffi.string(row.flags).decode(),
            row.vector_bytes,
            bool(row.built),
            bool(row.built) and not row.features & ~features and name in allowed,
        )
        for name, row in rows.items()
    }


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


def splits_vectors() -> bool:
    """Whether the widest vectors run as two halves, as on AMD's Zen 4, so that a half costs half."""
    return "AMD" in name() and "family 25," in name()
