"""What one core of this machine can do at best, measured when first asked for."""

from collections.abc import Callable
from functools import cache
from math import log2

from ._native import ffi, lib
from .core import cpu, kernels
from .core.arrays import UINT8, address, aligned_empty
from .core.program import Work

SAMPLE_SECONDS = 0.001
SAMPLES = 7


def fastest(run: Callable[[int], float]) -> float:
    """Seconds for one iteration. A limit is the best sample, since noise only ever adds time."""
    iterations = 1
    while (seconds := run(iterations)) < SAMPLE_SECONDS / 4:
        iterations *= 4
    iterations = max(1, round(iterations * SAMPLE_SECONDS / seconds))
    return min(run(iterations) for _ in range(SAMPLES)) / iterations


def _probe(type: str, count: int, size: int) -> float:
    data = aligned_empty((size,), UINT8)
    data.fill(0 if type != "x8" else 1)
    function, at = kernels.best("probe", type)[0].function, ffi.cast("void *", address(data))
    return fastest(lambda n: lib.uk_time_probe(function, count, at, n))


def frequency() -> float:
    """Cycles per second, right now."""
    chains = 2000
    return chains * int(lib.UK_CHAIN_CYCLES) / float(min(map(lib.uk_time_chain, [chains] * 3)))


@cache
def peak(arithmetic: str) -> float:
    """Multiply-adds per second, for "f32", "f64" or "u8s8"."""
    kernel, count = kernels.best("probe", arithmetic)[0], 4096
    return count * kernel.rows * kernel.columns / _probe(arithmetic, count, 1024)


def _nearby(footprint: int) -> int:
    """Footprints are rounded to quarter octaves, and to where memory is all there is."""
    size = min(max(footprint, 4096), 8 * cpu.caches().l3, 512 << 20)
    return int(2 ** (round(4 * log2(size)) / 4)) // 1024 * 1024


@cache
def _read_rate(size: int) -> float:
    kernel = kernels.best("probe", "x8")[0]
    return size / _probe("x8", size // (kernel.rows * kernel.columns), size)


def bandwidth(footprint: int) -> float:
    """Bytes read per second from a buffer of about this size."""
    return _read_rate(_nearby(footprint))


def seconds(work: Work) -> float:
    """The limit: the longer of the arithmetic at peak rate and the bytes at their bandwidth."""
    arithmetic = work.multiply_adds / peak(work.arithmetic) if work.multiply_adds else 0.0
    return max(arithmetic, work.bytes / bandwidth(work.bytes))
