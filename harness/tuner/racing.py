"""Tells the faster of several timers from noise."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter
from typing import NamedTuple, TypeVar

from ..bench.timing import Timer

K = TypeVar("K")
Sampler = Callable[[], float]  # the seconds of one iteration, measured anew

SAMPLE_SECONDS = 0.0003
# After each round, whoever is this far behind the leader drops out.
MARGINS = (0.4, 0.15, 0.08, 0.04, 0.0)
LEAST_GAIN = 0.03
# A gain must show in all pairs of samples but two. Chance does that once in 150 times at most.
PAIRS, MOST_DOUBTS = 14, 2


class OutOfTime(Exception):
    pass


def sampler(timer: Timer, deadline: float) -> Sampler:
    """Each sample follows untimed calls, which warm the caches and wake the workers."""
    iterations = 0

    def sample() -> float:
        nonlocal iterations
        start = perf_counter()
        if start > deadline:
            raise OutOfTime
        timer(1 + iterations // 4)
        if not iterations:
            start = perf_counter()
            first = timer(1)
            iterations = max(1, int(SAMPLE_SECONDS / (perf_counter() - start)))
            if iterations == 1:
                return first
        return timer(iterations) / iterations

    return sample


def ranking(samplers: Mapping[K, Sampler]) -> list[K]:
    """The entrants, fastest first. They race in interleaved rounds, and losers drop out early."""
    scores: dict[K, list[float]] = {entrant: [] for entrant in samplers}
    running, beaten = list(samplers), list[K]()
    for margin in MARGINS:
        if len(running) < 2:
            break
        for entrant in running:
            scores[entrant].append(samplers[entrant]())
        # The lower half of the samples, since noise only ever adds time.
        pace = {e: sorted(scores[e])[(len(scores[e]) - 1) // 2] for e in running}
        running.sort(key=pace.__getitem__)
        close = sum(pace[e] <= pace[running[0]] * (1 + margin) for e in running)
        running, beaten = running[:close], running[close:] + beaten
    return running + beaten


class Times(NamedTuple):
    before: float
    after: float

    @property
    def speedup(self) -> float:
        return self.before / self.after


def _pair(before: Sampler, after: Sampler, index: int) -> Times:
    """They take turns to go first, so that a drifting clock favours neither."""
    if index % 2:
        second = after()
        return Times(before(), second)
    return Times(before(), after())


def confirms(before: Sampler, after: Sampler) -> bool:
    """Whether fresh samples show `after` to be faster, beyond noise."""
    doubts = 0
    for index in range(PAIRS):
        times = _pair(before, after, index)
        doubts += times.after > times.before * (1 - LEAST_GAIN)
        if doubts > MOST_DOUBTS:
            return False
    return True


def compared(before: Sampler, after: Sampler) -> Times:
    """Typical times, whose ratio is the median over pairs of samples."""
    pairs = [_pair(before, after, index) for index in range(PAIRS // 2)]
    typical = median(pair.before for pair in pairs)
    return Times(typical, typical * median(pair.after / pair.before for pair in pairs))
