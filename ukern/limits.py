"""What one core of this machine can do at best, measured when first asked for."""

from collections.abc import Callable, Hashable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from ._native import ffi, lib
from .core import cpu
from .core.arrays import FLOAT32, UINT8, Array, address, aligned_empty
from .core.kernels import Kernel
from .core.pages import HUGE_PAGE, Block
from .core.program import Work
from .core.target import host

SAMPLE_SECONDS = 0.0001  # short, so that some samples escape every interruption
PROBE_SECONDS = 0.001
FEWEST_SAMPLES = 2
# A probe runs again after this many times its own duration, so a noisy moment sets no limit for good.
PATIENCE = 100
PAGE, LARGEST_PROBE = 4096, 512 << 20


class Rates(NamedTuple):
    """Bytes per second."""

    read: float
    mixed: float  # read and written together, in whichever mix is fastest


class Level(NamedTuple):
    nearer: int  # the bytes that the caches before it hold
    probed: int  # a footprint that it holds with ease, and they do not


# The best rates, and when to probe again.
_known: dict[Hashable, tuple[tuple[float, ...], float]] = {}


def _best(key: Hashable, probe: Callable[[], tuple[float, ...]]) -> tuple[float, ...]:
    """The highest rates that `probe` has given: noise only ever lowers one."""
    rates, due = _known.get(key, ((), 0.0))
    if (start := perf_counter()) >= due:
        fresh, end = probe(), perf_counter()
        rates = tuple(map(max, fresh, rates or fresh))
        _known[key] = rates, end + PATIENCE * (end - start)
    return rates


def _fastest(run: Callable[[int], float]) -> float:
    """The seconds of one iteration, in the best sample."""
    iterations = 1
    while (first := run(iterations)) < SAMPLE_SECONDS:
        iterations *= 2
    samples = max(FEWEST_SAMPLES, round(PROBE_SECONDS / first))
    return min(run(iterations) for _ in range(samples)) / iterations


def _pointer(data: Array) -> Any:
    return ffi.cast("char *", address(data))


def _rate(kernel: Kernel, count: int, data: Array) -> float:
    """Of the elements in `count` of a probe's tiles."""
    run = partial(lib.uk_time_probe, kernel.function, count, _pointer(data))
    return count * kernel.rows * kernel.columns / _fastest(run)


def frequency() -> float:
    """Cycles per second, right now."""
    chains = 2000
    return chains * int(lib.UK_CHAIN_CYCLES) / float(min(map(lib.uk_time_chain, [chains] * 3)))


def _probe_arithmetic(arithmetic: str) -> tuple[float]:
    data = aligned_empty((256,), FLOAT32)
    data.fill(arithmetic == "div")  # so that every chain keeps its value
    return (_rate(host().best("probe", arithmetic)[0], 2048, data),)


def peak(arithmetic: str) -> float:
    """Per second: multiply-adds for a format, such as "f32" or "u8s8"; float32 divisions for "div";
    and for "alu", vector operations of any kind, counted in 32-bit lanes."""
    return _best(arithmetic, partial(_probe_arithmetic, arithmetic))[0]


def _probe_bytes(size: int) -> Rates:
    # On huge pages a buffer spreads evenly over a cache's sets, as a lucky array does.
    data = Block(size + HUGE_PAGE).take((size + PAGE,), UINT8)
    data.fill(1)
    # The C library may have better instructions than any ISA in use, and kernels call it too.
    at, half = _pointer(data), size // 2
    rates = {"memcpy": 2 * half / _fastest(partial(lib.uk_time_memcpy, at, at + half, half))}
    for kernel in host().best("probe", "x8"):
        # Streams lie one tile more than whole pages apart, so no load is mistaken for a recent store.
        length = size // kernel.rows // PAGE * PAGE
        rates[kernel.strategy] = _rate(kernel, length // kernel.columns + 1, data)
    return Rates(max(rates["read"], rates["read4"]), max(rates.values()))


def _levels(threads: int) -> list[Level]:
    """Each thread brings its own L1 and L2. Capacities add up, as they do in victim caches."""
    l1, l2, l3 = cpu.caches()
    private = threads * (l1 + l2)
    return [
        Level(0, max(l1 // 2, 4 * PAGE)),
        Level(threads * l1, min(4 * l1, l2 // 2)),
        Level(private, min(4 * l2, max(l3 // 2, 2 * l2))),
        Level(private + l3, min(4 * (l2 + l3), LARGEST_PROBE)),
    ]


def _moving(work: Work, threads: int) -> float:
    """Whatever the nearer caches cannot hold must come from a level, or from a slower one."""
    longest = 0.0
    for level in _levels(threads):
        held = level.nearer * max(1, work.tiles / threads)
        if work.bytes > held:
            read, mixed = _best(level, partial(_probe_bytes, level.probed))
            longest = max(longest, (work.bytes - held) / mixed, (work.read - held) / read)
    return longest


def bandwidth(footprint: int) -> float:
    """Bytes moved per second, at best, by work that touches this many."""
    return footprint / _moving(Work(footprint), 1)


def seconds(work: Work, threads: int = 1) -> float:
    """The limit: the longest of each kind of arithmetic at its peak, and the bytes at their bandwidth."""
    counts = (work.arithmetic, work.multiply_adds), *work.operations
    arithmetic = [count / peak(name) for name, count in counts if count]
    return max([*arithmetic, _moving(work, threads)]) / threads
