"""Tells the changes between two runs from their noise and drift.

Controls are work that no change to ukern can move: memcpy, the peers, the clock, and a small copy
that is timed after every sample. Each gives its own account of how the machine drifted, and a
change counts only if it stands by every account.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from statistics import median
from typing import NamedTuple

import numpy as np

from ukern.core.groups import grouped

from .comparison import Measured
from .measuring import MEMCPY
from .peers import NEEDS, library
from .timing import Timing

DISTURBED = 1.1  # a pass whose control took this much longer than in the best one
LUCK_PERCENTILE = 95
# Beyond this, the noise of other benchmarks says nothing of one that is steady itself.
MOST_LUCK = 0.11
UNBACKED = 8  # times the luck, for a case that moved alone in a run of one process


class Verdict(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    INCONCLUSIVE = "inconclusive"
    UNCHANGED = "unchanged"


class Passes(NamedTuple):
    """A benchmark's best time in each pass, since within one process noise only adds time."""

    times: list[float]
    control: float  # 0 if unknown

    @property
    def scatter(self) -> float:
        return max(self.times) / min(self.times) - 1


class Change(NamedTuple):
    name: str
    old: Timing
    new: Timing
    verdict: Verdict

    @property
    def fraction(self) -> float:
        """Above 0, the new run is slower."""
        return self.new.median / self.old.median - 1


class Comparison(NamedTuple):
    changes: list[Change]  # of all that both runs timed but the controls, the most slowed first
    controls: int
    drift: float  # the fraction by which the controls took longer
    luck: float  # the fraction by which all passes of one run must clear all of the other


def is_control(name: str) -> bool:
    entrant = name.rpartition("/")[2]
    return entrant == MEMCPY or library(entrant) in NEEDS


def _one_process(timing: Timing) -> bool:
    return len(set(timing.passes)) < 2


def _passes(timing: Timing) -> Passes:
    count = len(timing.samples)
    # A run in one process has its first, middle and last thirds to go by.
    numbers = [3 * i // count for i in range(count)] if _one_process(timing) else timing.passes
    parts = grouped(range(count), lambda i: str(numbers[i])).values()
    times = [min(timing.samples[i] for i in part) for part in parts]
    if not timing.controls:
        return Passes(times, 0)
    controls = [min(timing.controls[i] for i in part) for part in parts]
    calm = [t for t, c in zip(times, controls, strict=True) if c <= DISTURBED * min(controls)]
    return Passes(calm if len(calm) > 1 else times, min(controls))


def _ratio(old: Passes, new: Passes) -> float:
    return median(new.times) / median(old.times)


def _luck(fractions: Iterable[float]) -> float:
    return min(float(np.percentile([*fractions] or [0], LUCK_PERCENTILE)), MOST_LUCK)


def _is_slower(old: Passes, new: Passes, drift: float, threshold: float, luck: float) -> bool:
    least = max(threshold, old.scatter, new.scatter)
    gap = min(new.times) / max(old.times)
    return _ratio(old, new) / drift > 1 + least and gap / drift > 1 + luck


def _verdict(
    old: Passes, new: Passes, drifts: Sequence[float], threshold: float, luck: float
) -> Verdict:
    if _is_slower(old, new, max(drifts), threshold, luck):
        return Verdict.SLOWER
    if _is_slower(new, old, 1 / min(drifts), threshold, luck):
        return Verdict.FASTER
    ratio = _ratio(old, new)
    # Equal medians prove little where the passes are so far apart that they could hide a change.
    blurred = max(old.scatter, new.scatter) > threshold + MOST_LUCK
    moved = ratio / max(drifts) > 1 + threshold or min(drifts) / ratio > 1 + threshold
    disputed = max(drifts) / min(drifts) > 1 + threshold + MOST_LUCK
    return Verdict.INCONCLUSIVE if moved or blurred or disputed else Verdict.UNCHANGED


def _stem(name: str) -> str:
    """A name without its case: a variant, or an operator's list."""
    return name.rpartition("/")[0] or name


def compare(old: Measured, new: Measured, threshold: float) -> Comparison:
    shared = [name for name in old.timings if name in new.timings]
    pairs = {name: (_passes(old.timings[name]), _passes(new.timings[name])) for name in shared}
    ratios = {name: _ratio(*pair) for name, pair in pairs.items()}
    controls = [name for name in pairs if is_control(name)]
    overall = [median(ratios[name] for name in controls)] if controls else []
    if old.cpu and old.cpu == new.cpu and old.mhz and new.mhz:
        overall.append(old.mhz / new.mhz)
    drift = overall[0] if overall else 1.0

    luck = _luck(passes.scatter for pair in pairs.values() for passes in pair)
    # One process hides the luck of its addresses. The controls show some of it, and the other
    # cases of a variant or a list tell the rest from a change in the code.
    hidden = {n for n in pairs if _one_process(old.timings[n]) or _one_process(new.timings[n])}
    luck = max(luck, _luck(abs(ratios[n] / drift - 1) for n in controls if n in hidden))
    cases = grouped((name for name in pairs if not is_control(name)), _stem)
    rivals = grouped(controls, lambda name: name.rpartition("/")[0])

    def change(name: str) -> Change:
        before, after = pairs[name]
        drifts = [*overall]
        if name in rivals:
            drifts.append(median(ratios[rival] for rival in rivals[name]))
        if before.control and after.control:
            drifts.append(after.control / before.control)
        kin = median(ratios[case] for case in cases[_stem(name)]) / drift
        backed = (kin if ratios[name] > drift else 1 / kin) > 1 + max(threshold, luck)
        margin = luck * (UNBACKED if name in hidden and not backed else 1)
        verdict = _verdict(before, after, drifts or [1.0], threshold, margin)
        return Change(name, old.timings[name], new.timings[name], verdict)

    changes = (change(name) for name in pairs if not is_control(name))
    return Comparison(sorted(changes, key=lambda c: -c.fraction), len(controls), drift - 1, luck)
