"""What a few ratios say. Each is a logarithm, and comes from a pair of processes of its own."""

from collections.abc import Sequence
from enum import Enum
from functools import cache
from math import atan, cos, inf, log1p, pi, sin, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

SHOWN_RISK = 0.05  # that an interval misses the truth
ALARM_RISK = 0.05  # shared among all that a race judges


class Verdict(Enum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    OPEN = "inconclusive"


def _within(t: float, freedom: int) -> float:
    """P(|T| < t) for Student's distribution, by its finite series in cos²."""
    angle, odd = atan(t / sqrt(freedom)), freedom % 2
    term, total = cos(angle) if odd else 1.0, 0.0
    for k in range(1 + odd, freedom, 2):
        total += term
        term *= cos(angle) ** 2 * k / (k + 1)
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total


@cache
def student(risk: float, freedom: int) -> float:
    """The t that |T| exceeds with this probability."""
    low, high = 1e-3, 1e9
    for _ in range(50):
        middle = sqrt(low * high)
        low, high = (middle, high) if _within(middle, freedom) < 1 - risk else (low, middle)
    return high


class Estimate(NamedTuple):
    mean: float
    error: float  # the standard error of the mean
    samples: int

    def margin(self, risk: float = SHOWN_RISK) -> float:
        return self.error * student(risk, self.samples - 1) if self.samples > 1 else inf

    def verdict(self, threshold: float, judged: int) -> Verdict:
        """`threshold` is the change that matters, and `judged` counts the estimates of the race.

        A change must clear a third of the threshold by the margin that Bonferroni's rule asks for.
        That third also pays for looking again after each sample.
        """
        bound = log1p(threshold)
        if abs(self.mean) - self.margin(ALARM_RISK / judged) > bound / 3:
            return Verdict.SLOWER if self.mean > 0 else Verdict.FASTER
        return Verdict.SAME if abs(self.mean) + self.margin() < bound else Verdict.OPEN


def estimate(ratios: Sequence[float]) -> Estimate:
    count = len(ratios)
    return Estimate(fmean(ratios), stdev(ratios) / sqrt(count) if count > 1 else inf, count)
