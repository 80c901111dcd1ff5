"""How many threads a call may use."""

import operator
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from .._native import lib
from .topology import read_text

MAX_THREADS = 256
CGROUP_ROOT = "/sys/fs/cgroup"
OWN_CGROUPS = "/proc/self/cgroup"
OWN_MOUNTS = "/proc/self/mountinfo"


def _quota(folder: str) -> int | None:
    """Whole CPUs that one cgroup allows, in either version's files."""
    older = (read_text(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period"))
    quota, period, *_ = [*(read_text(f"{folder}/cpu.max") or " ".join(older)).split(), "", ""]
    return max(1, int(quota) // int(period)) if quota.isdigit() and period.isdigit() else None


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _mounts(unified: bool) -> Iterator[tuple[str, str]]:
    """Where the hierarchy with the CPU controller is mounted, and which cgroup each mount shows."""
    for line in read_text(OWN_MOUNTS).split("\n"):
        match [part.split(" ") for part in line.split(" - ", 1)]:
            case [_, _, _, top, folder, *_], [kind, _, options]:
                has_cpu = kind == "cgroup" and "cpu" in options.split(",")
                if kind == "cgroup2" if unified else has_cpu:
                    yield _unescaped(folder), _unescaped(top)


def _cgroup_folders() -> Iterator[str]:
    """Of this process's cgroups and their ancestors, as far as they are mounted."""
    for controllers, path in re.findall(r"^\d+:([^:]*):(.*)", read_text(OWN_CGROUPS), re.MULTILINE):
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A sandbox may hide the mounts. A container's often starts at its own cgroup.
        mounts = list(_mounts(not controllers)) or [(f"{CGROUP_ROOT}/{controllers}", "/")]
        for folder, top in mounts:
            own, above = ([*filter(None, p.split("/"))] for p in (path, top))
            if own[: len(above)] == above or own == []:  # the latter in a cgroup namespace
                below = own[len(above) :]
                yield from ("/".join([folder, *below[:i]]) for i in range(len(below) + 1))


@cache
def cgroup_cpus() -> int:
    """The tightest quota among this process's cgroups and their ancestors."""
    quotas = map(_quota, [CGROUP_ROOT, *_cgroup_folders()])
    return min(filter(None, quotas), default=MAX_THREADS)


@cache
def _from_environment() -> int | None:
    text = os.environ.get("UKERN_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) >= 1):
        raise ValueError(f"UKERN_NUM_THREADS is {text!r}; it must be a whole number from 1")
    return int(text) if text else None


def _process_cpus() -> int:
    """As runtime/pool.c counts them: the main thread's, or the caller's if it has more."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    count = len(os.sched_getaffinity(0))
    with suppress(OSError):
        count = max(count, len(os.sched_getaffinity(os.getpid())))
    return count


def _threads_on(cpus: int) -> int:
    return min(_from_environment() or min(cpus, cgroup_cpus()), MAX_THREADS)


def default_threads() -> int:
    """What `threads=None` uses for a large job."""
    return _threads_on(_process_cpus())


_cpus_at_import, _all_cpus = _process_cpus(), os.cpu_count()


def planned_threads() -> int:
    """The most that a program may come to use. It outlives any pinning, which caps it as it runs."""
    pinned = _cpus_at_import != _all_cpus  # else there is no need to ask the system again
    return _threads_on(max(_process_cpus(), _cpus_at_import) if pinned else _cpus_at_import)


def run_time_caps() -> int:
    """What may still lower that count when a program runs."""
    return int(lib.UK_CAP_LIMIT | (0 if _from_environment() else lib.UK_CAP_AFFINITY))


def check_threads(threads: object) -> int | None:
    if threads is None or (type(threads) is int and 1 <= threads <= MAX_THREADS):
        return threads
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads must be an int or None, not {type(threads).__name__}")
    count = operator.index(threads)
    if count < 1:
        raise ValueError(f"threads must be at least 1, not {count}")
    return min(count, MAX_THREADS)
