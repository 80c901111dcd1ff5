"""Shares a budget among the targets, and has hypothesis generate and shrink their cases."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from tempfile import TemporaryDirectory
from time import monotonic
from zlib import crc32

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky

from .targets import Target
from .worker import Outcome, Unavailable, Worker

# Cases in a target's first turn, so few that a short run reaches every target. Later turns are longer.
VARIANT_CASES, OPERATOR_CASES, LONGEST_TURN = 5, 30, 8
SHRINK_SECONDS = 20.0  # a fault that is found late may pass the budget by this much


@dataclass
class Findings:
    cases: Counter[str] = field(default_factory=Counter)  # by target
    skipped: dict[str, str] = field(default_factory=dict)  # why, by target
    failure: tuple[Target, Outcome] | None = None  # the smallest that was seen
    interrupted: bool = False


class _Failed(Exception):
    pass


class _Stop(BaseException):
    """Not an Exception, which hypothesis would take for a failure."""


def _turn(
    target: Target, worker: Worker, seed: int, lap: int, end: float, findings: Findings
) -> None:
    # The seed does not depend on the other targets, so --filter replays this one alone.
    @hypothesis.seed(crc32(f"{seed} {target.name} {lap}".encode()))
    @hypothesis.settings(
        max_examples=(OPERATOR_CASES if target.cap else VARIANT_CASES)
        * min(1 + 3 * lap, LONGEST_TURN),
        deadline=None,
        database=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(st.data())
    def passes(data: st.DataObject) -> None:
        nonlocal end
        if monotonic() > end:
            raise _Stop
        try:
            outcome = worker.run(target, lambda low, high: data.draw(st.integers(low, high)))
        except Unavailable as error:
            findings.skipped[target.name] = str(error)
            raise _Stop from None
        findings.cases[target.name] += 1
        if outcome.fault:
            end = end if findings.failure else monotonic() + SHRINK_SECONDS
            findings.failure = target, outcome
            raise _Failed

    with suppress(_Failed, Flaky, _Stop):
        passes()


def _turns(targets: Sequence[Target], seed: int) -> Iterator[tuple[Target, int]]:
    order = random.Random(seed).sample(targets, len(targets))
    return ((target, lap) for lap in count() for target in order)


def search(
    targets: Sequence[Target], budget: float, seed: int, show: Callable[[float, str], None]
) -> Findings:
    """Runs until the first fault has been shrunk, or the budget is spent."""
    findings, start = Findings(), monotonic()
    workers = {target.cap: Worker(target.cap) for target in targets}
    # Variants far outnumber operators, so each kind gets half of the time.
    kinds = [t for t in targets if t.cap], [t for t in targets if not t.cap]
    spent = {_turns(kind, seed): 0.0 for kind in kinds if kind}
    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)  # or it leaves its caches in the user's folder
        try:
            while not findings.failure and len(findings.skipped) < len(targets):
                if (began := monotonic()) > start + budget:
                    break
                turns = min(spent, key=spent.__getitem__)
                target, lap = next(turns)
                show((began - start) / budget, target.name)
                _turn(target, workers[target.cap], seed, lap, start + budget, findings)
                spent[turns] += monotonic() - began
        except KeyboardInterrupt:
            findings.interrupted = True
        finally:
            set_hypothesis_home_dir(None)
            for worker in workers.values():
                worker.stop()
    return findings
