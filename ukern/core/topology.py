"""The caches of one core, as the operating system describes them."""

import os
import re
from typing import NamedTuple

from .._native import lib

SYSFS_CPUS = "/sys/devices/system/cpu"
SMALLEST_CACHE = 8 << 10  # a smaller size is a hypervisor's placeholder


class Caches(NamedTuple):
    """Bytes of data. L1 and L2 are one core's part of them; L3 is whole, however many share it."""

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


def _read(cpu: int, name: str) -> str:
    return read_text(f"{SYSFS_CPUS}/cpu{cpu}/{name}").strip()


def _count(cpus: str) -> int:
    """Of a list such as 0-3,8."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", cpus)
    return sum(int(last or first) - int(first) + 1 for first, last in spans) or 1


def _biggest_core(cpus: set[int]) -> int:
    """Where cores differ, the scheduler gives busy threads the big ones, and cpu0 is often little."""
    for measure in "cpu_capacity", "cpufreq/cpuinfo_max_freq":
        texts = {cpu: _read(cpu, measure) for cpu in sorted(cpus)}
        values = {cpu: int(text) for cpu, text in texts.items() if text.isdigit()}
        if len(set(values.values())) > 1:
            return max(values, key=values.__getitem__)
    return min(cpus)


def _from_sysfs(cpus: set[int]) -> dict[int, tuple[int, int]]:
    """By level: the bytes, and the cores that share them. Threads of one core count once."""
    cpu, levels = _biggest_core(cpus), {}
    threads = _count(_read(cpu, "topology/thread_siblings_list"))
    for index in range(5):
        fields = "level", "type", "size", "shared_cpu_list"
        level, kind, size, shared = (_read(cpu, f"cache/index{index}/{field}") for field in fields)
        if kind != "Instruction" and level.isdigit() and size[:-1].isdigit():
            bytes = int(size[:-1]) << (20 if size[-1] == "M" else 10)
            levels[int(level)] = bytes, max(1, _count(shared) // threads)
    return levels


def _sysctl(name: str) -> int:
    return int(lib.uk_system_number(name.encode()))


def _from_sysctl() -> dict[int, tuple[int, int]]:
    """macOS calls the big cores performance level 0. Its older names describe the little ones."""
    names = {1: "l1dcachesize", 2: "l2cachesize", 3: "l3cachesize"}
    sizes = {n: _sysctl(f"hw.perflevel0.{s}") or _sysctl(f"hw.{s}") for n, s in names.items()}
    threads = max(1, _sysctl("hw.logicalcpu") // (_sysctl("hw.physicalcpu") or 1))
    sharing = {2: max(1, _sysctl("hw.perflevel0.cpusperl2") // threads)}
    return {level: (size, sharing.get(level, 1)) for level, size in sizes.items() if size}


def read_caches() -> Caches:
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    found = _from_sysctl() or _from_sysfs(cpus)
    levels = {level: cache for level, cache in found.items() if cache[0] >= SMALLEST_CACHE}
    sizes = {f"l{level}": size // cores for level, (size, cores) in levels.items() if level < 3}
    if 3 in levels or (2 in levels and levels[2][1] > 1):  # a shared L2 may be the last level
        sizes["l3"] = levels.get(3, levels.get(2, (0,)))[0]
    return Caches(**sizes)
