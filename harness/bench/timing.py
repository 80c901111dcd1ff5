"""Interleaved timing, so that a drifting clock or a noisy neighbour touches all rivals alike."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from statistics import median, quantiles
from time import perf_counter, sleep
from typing import Any

import ukern
from ukern._native import ffi, lib
from ukern.calls import raise_for
from ukern.core.arrays import UINT8, Array, address, aligned_empty
from ukern.core.topology import read_text

Timer = Callable[[int], float]  # the seconds that this many iterations take

SAMPLE_SECONDS = 0.001
REPETITIONS = 9
SLOW_SECONDS = 0.03  # in a call this long noise averages out, so a third as many samples do
THREADED_SAMPLES = 3
# L3 keeps lines that were used again, so a rival's data takes several passes to displace.
L3_WARMING_CALLS, L3_WARMING_SECONDS = 6, 0.008
SETTLE_SECONDS = 0.2  # other libraries' idle workers spin for up to this long
# Larger copies use a string instruction, which a busy sibling thread hardly slows.
CONTROL_BYTES, CONTROL_COPIES = 2048, 1000
THREADS = "/proc/self/task"


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]  # seconds for one iteration
    iterations: int  # in each sample
    # For each sample, where known: the control's time just after it, and the number of its pass.
    controls: tuple[float, ...] = ()
    passes: tuple[int, ...] = ()

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def quartiles(self) -> list[float]:
        if len(self.samples) < 2:
            return [self.median] * 3
        return quantiles(self.samples, method="inclusive")

    @property
    def spread(self) -> float:
        """The interquartile range, as a fraction of the median."""
        low, middle, high = self.quartiles
        return (high - low) / middle

    def then(self, later: "Timing") -> "Timing":
        """With the samples of one more pass."""
        passes = self.passes or (0,) * len(self.samples)
        passes += (passes[-1] + 1,) * len(later.samples)
        samples, controls = self.samples + later.samples, self.controls + later.controls
        return Timing(samples, self.iterations, controls, passes)


def in_c(plan: ukern.Plan) -> Timer:
    def timer(iterations: int) -> float:
        seconds: float = lib.uk_time_plan(plan.c, iterations)
        if seconds < 0:
            raise_for(-int(seconds), plan.program)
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


@cache
def _control_copy() -> Timer:
    memory = aligned_empty((2, CONTROL_BYTES), UINT8)
    memory.fill(0)
    return memcpy(memory[0], memory[1])


def control() -> float:
    """Seconds for a copy within L1. No change to ukern moves it; the clock and a shared core do."""
    return min(map(_control_copy(), [CONTROL_COPIES] * 3)) / CONTROL_COPIES


def calibrate(timer: Timer, seconds: float = SAMPLE_SECONDS) -> tuple[int, float]:
    """How many iterations fill a sample, and about how long one takes."""
    timer(1)
    iterations = 1
    while (took := timer(iterations)) < seconds / 8:
        iterations *= 8
    return max(1, round(iterations * seconds / took)), took / iterations


def _others_run() -> bool:
    """Whether another thread of this process is on a CPU. Where there is no telling, one may be."""
    if not os.path.isdir(THREADS):
        return True
    others = set(os.listdir(THREADS)) - {str(threading.get_native_id())}
    return any(read_text(f"{THREADS}/{id}/stat").rpartition(") ")[2][:1] == "R" for id in others)


def settle() -> None:
    """Waits until the idle workers of whichever library ran last have stopped spinning."""
    end = perf_counter() + SETTLE_SECONDS
    while _others_run() and perf_counter() < end:
        sleep(0.0005)


def race(
    timers: Mapping[str, Timer],
    repetitions: int = REPETITIONS,
    threaded: bool = False,
    seconds: float = SAMPLE_SECONDS,
    fills_l3: bool = False,
) -> dict[str, Timing]:
    """Times each in turn, round after round. A turn starts with untimed calls, so caches are warm.

    With `threaded`, a turn waits for the workers of the one before, and takes several samples;
    such times vary more, so there are twice as many.
    """
    paces = {}
    settle()
    for name, timer in timers.items():
        if threaded:
            settle()
        paces[name] = calibrate(timer, seconds)
    # A slow call is its own sample, so its calibration was its first round.
    samples = {name: [each] * (each > SLOW_SECONDS) for name, (_, each) in paces.items()}
    controls = {name: [control() for _ in own] for name, own in samples.items()}
    in_turn = THREADED_SAMPLES if threaded else 1
    for _ in range(0, repetitions * (1 + threaded), in_turn):
        for name, timer in timers.items():
            iterations, each = paces[name]
            slow = each > SLOW_SECONDS
            if slow and len(samples[name]) >= repetitions // 3:
                continue
            if threaded and len(timers) > 1:
                settle()
            if not slow:
                warming = fills_l3 * min(L3_WARMING_CALLS, int(L3_WARMING_SECONDS / each))
                timer(max(2 * iterations if threaded else 1 + iterations // 8, warming))
            samples[name] += (timer(iterations) / iterations for _ in range(1 if slow else in_turn))
            controls[name] += [control()] * (len(samples[name]) - len(controls[name]))
    return {n: Timing(tuple(samples[n]), paces[n][0], tuple(controls[n])) for n in timers}
