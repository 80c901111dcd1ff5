"""How many threads a call may use."""

import operator
import os
from functools import cache

from .._native import lib
from .cpu import read_text

MAX_THREADS = 256
CGROUP_ROOT = "/sys/fs/cgroup"
OWN_CGROUPS = "/proc/self/cgroup"


def _quota(folder: str) -> int | None:
    """Whole CPUs that one cgroup allows, in either version's files."""
    text = read_text(f"{folder}/cpu.max") or (
        f"{read_text(f'{folder}/cpu.cfs_quota_us')} {read_text(f'{folder}/cpu.cfs_period_us')}"
    )
    quota, period, *_ = [*text.split(), "", ""]
    return max(1, int(quota) // int(period)) if quota.isdigit() and period.isdigit() else None


@cache
def cgroup_cpus() -> int:
    """The tightest quota among this process's cgroups and their ancestors."""
    quotas = [_quota(CGROUP_ROOT)]
    for line in read_text(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            parts = [controllers, *filter(None, path.split("/"))]
            quotas += (_quota("/".join([CGROUP_ROOT, *parts[: i + 1]])) for i in range(len(parts)))
    return min(filter(None, quotas), default=MAX_THREADS)


@cache
def _from_environment() -> int | None:
    text = os.environ.get("UKERN_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) >= 1):
        raise ValueError(f"UKERN_NUM_THREADS is {text!r}; it must be a whole number from 1")
    return int(text) if text else None


def default_threads() -> int:
    """What `threads=None` uses for a large job."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(_from_environment() or min(cores or 1, cgroup_cpus()), MAX_THREADS)


def run_time_caps(threads: int | None) -> int:
    """What may still lower a program's thread count when it runs. A stated count is obeyed."""
    if threads is not None:
        return 0
    return int(lib.UK_CAP_LIMIT | (0 if _from_environment() else lib.UK_CAP_AFFINITY))


def check_threads(threads: object) -> int | None:
    if threads is None:
        return None
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads must be an int or None, not {type(threads).__name__}")
    count = operator.index(threads)
    if count < 1:
        raise ValueError(f"threads must be at least 1, not {count}")
    return min(count, MAX_THREADS)
