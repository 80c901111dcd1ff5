"""Interleaved timing, so that a drifting clock or a noisy neighbour touches all rivals alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import repeat
from statistics import median, quantiles
from time import perf_counter, sleep
from typing import Any

import ukern
from ukern._native import ffi, lib
from ukern.core.arrays import Array, address

Timer = Callable[[int], float]  # the seconds that this many iterations take

SAMPLE_SECONDS = 0.001
REPETITIONS = 9
SLOW_SECONDS, SLOW_REPETITIONS = 0.03, 3  # for calls so long that noise averages out within one
SETTLE_SECONDS = 0.12  # other libraries' idle workers spin for up to this long


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]  # seconds for one iteration
    iterations: int  # in each sample

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def spread(self) -> float:
        """The interquartile range, as a fraction of the median."""
        low, middle, high = quantiles(self.samples, method="inclusive")
        return (high - low) / middle


def in_c(plan: ukern.Plan) -> Timer:
    def timer(iterations: int) -> float:
        seconds: float = lib.uk_time_plan(plan.c, iterations)
        if seconds < 0:
            raise MemoryError("ukern could not allocate the workspace for this call")
        return seconds

    return timer


def in_python(run: Callable[[], Any]) -> Timer:
    def timer(iterations: int) -> float:
        start = perf_counter()
        for _ in repeat(None, iterations):
            run()
        return perf_counter() - start

    return timer


def memcpy(target: Array, source: Array) -> Timer:
    def timer(iterations: int) -> float:
        to, of = (ffi.cast("void *", address(array)) for array in (target, source))
        return float(lib.uk_time_memcpy(to, of, target.nbytes, iterations))

    return timer


def calibrate(timer: Timer, seconds: float = SAMPLE_SECONDS) -> tuple[int, float]:
    """How many iterations fill a sample, and about how long one takes."""
    timer(1)
    iterations = 1
    while (took := timer(iterations)) < seconds / 8:
        iterations *= 8
    return max(1, round(iterations * seconds / took)), took / iterations


def race(
    timers: Mapping[str, Timer], repetitions: int = REPETITIONS, threaded: bool = False
) -> dict[str, Timing]:
    """Times each in turn, round after round. A sample follows an untimed call, so caches are warm.

    With `threaded`, each waits for the workers of the one before to stop spinning.
    """
    seconds = 10 * SAMPLE_SECONDS if threaded else SAMPLE_SECONDS
    paces = {name: calibrate(timer, seconds) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for done in range(repetitions):
        for name, timer in timers.items():
            iterations, each = paces[name]
            if each > SLOW_SECONDS and done >= SLOW_REPETITIONS:
                continue
            if threaded and len(timers) > 1:
                sleep(SETTLE_SECONDS)
            if each <= SLOW_SECONDS:
                timer(iterations if threaded else 1 + iterations // 8)
            samples[name].append(timer(iterations) / iterations)
    return {name: Timing(tuple(samples[name]), paces[name][0]) for name in timers}
