"""Where candidate programs differ, so that equals are timed once and only the difference counts."""

from collections.abc import Hashable, Sequence

from ukern import Plan
from ukern._native import ffi, lib
from ukern.calls import raise_for

from ..bench.timing import Timer, in_c

Fingerprint = tuple[Hashable, ...]  # one item for each step

LONG_PROGRAM = 8  # steps; in a shorter one, any step's time shows in the whole


def fingerprint(plan: Plan) -> Fingerprint:
    return tuple((repr(s.job), s.tasks, min(s.threads, s.tasks)) for s in plan.program.steps)


def differing_steps(fingerprints: Sequence[Fingerprint]) -> list[int] | None:
    """The steps of a long program that are not alike in all. None means the whole program."""
    if len(fingerprints[0]) < LONG_PROGRAM or len(set(map(len, fingerprints))) > 1:
        return None
    return [i for i, steps in enumerate(zip(*fingerprints, strict=True)) if len(set(steps)) > 1]


def timer(plan: Plan, steps: list[int] | None = None) -> Timer:
    """Runs the whole plan, so that each layer meets the caches as it will, but counts only `steps`."""

    def some_steps(iterations: int) -> float:
        times = ffi.new("uk_step_time[]", len(plan.program.steps))
        for _ in range(iterations):
            raise_for(lib.uk_run(plan.c.program, plan.c.arrays, ffi.NULL, times), plan.program)
        return float(sum(times[i].elapsed for i in steps or ())) * 1e-9

    return some_steps if steps else in_c(plan)
