"""Checks, then times, every variant and the operators' standard cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import ukern
from ukern import limits
from ukern.core import cpu, kernels
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.threads import default_threads
from ukern.profiling import Layer
from ukern.steps.phases import KERNEL

from .. import families
from ..filters import matching
from ..memory import aligned
from ..operators import network
from ..trial import Case, Mismatch, Trial, uses_winograd
from . import timing
from .answers import Answer, answers
from .peers import peers
from .plain import plain_call, plain_trial, thread_limit
from .timing import Timer, Timing

# Entrants that are neither variants nor peers.
OWN, ONE_SHOT, MEMCPY = "ukern", "one-shot", "memcpy"


@dataclass(frozen=True)
class Row:
    """One line of a table, and one benchmark of the JSON."""

    name: str
    race: str  # rows of one race did the same work, interleaved
    group: str  # for a variant, its family and type; else the list that the case belongs to
    entrant: str  # a variant's name, a peer's, or one of those above
    kernel: Kernel | None = None
    threads: int = 1
    plain: bool = False  # the race was one of plain calls
    timing: Timing | None = None
    elements: int = 0
    work: Work = field(default_factory=Work)
    done: Work | None = (
        None  # what the limit is of, where the plan does other arithmetic than `work`
    )
    limit: float = 0.0  # seconds
    frequency: float = 0.0  # of the CPU, just after the race
    phases: dict[str, float] = field(default_factory=dict)
    layers: tuple[Layer, ...] = ()
    kernels: tuple[str, ...] = ()  # that an operator's plan chose
    workspace_bytes: int = 0
    answer: Answer | None = None  # of a network's plain call
    skipped: str = ""  # why
    error: str = ""


class Pass(NamedTuple):
    """One of several visits to a race."""

    first: bool  # it checks the results, profiles, and measures the limit
    repetitions: int


Race = Callable[[Pass], list[Row]]


def standard_cases() -> list[Case]:
    return [case for standard in families.defining("standard").values() for case in standard()]


def timed(
    trial: Trial, rows: list[Row], timers: dict[str, Timer], threads: int, visit: Pass
) -> list[Row]:
    l3 = cpu.caches().l3
    timings = timing.race(
        timers,
        visit.repetitions,
        threaded=threads > 1,
        seconds=timing.SAMPLE_SECONDS * min(threads, 3),
        fills_l3=l3 // 4 < trial.work.bytes <= l3,
    )
    frequency = limits.frequency()
    # Probes repeat as they go.
    limit = limits.seconds(rows[0].done or trial.work, threads) if visit.first else 0.0
    return [
        replace(
            row, timing=timings.get(row.entrant), threads=threads, elements=trial.elements,
            work=trial.work, limit=limit, frequency=frequency,
        )
        for row in rows
    ]  # fmt: skip


def error_of(trial: Trial, run: Callable[[], object]) -> str:
    try:
        trial.check(run)
    except Mismatch as mismatch:
        return str(mismatch)
    return ""


def _race_variants(group: str, case: Case, entrants: Sequence[Kernel], visit: Pass) -> list[Row]:
    rows = [
        Row(f"{k.name}/{case.name}", f"{group}/{case.name}", group, k.name, k) for k in entrants
    ]
    if not any(k.supported for k in entrants):
        return [
            replace(row, skipped=f"needs {k.isa}") for row, k in zip(rows, entrants, strict=True)
        ]
    trial, timers = case.build(), {}
    trial = replace(trial, reference=cache(trial.reference))
    for i, kernel in enumerate(entrants):
        if not kernel.supported:
            rows[i] = replace(rows[i], skipped=f"needs {kernel.isa}")
            continue
        plan = trial.plan(kernel.name)
        if visit.first and (error := error_of(trial, plan)):
            rows[i] = replace(rows[i], error=error)
        else:
            timers[kernel.name] = timing.in_c(plan)
    return timed(trial, rows, timers, 1, visit)


def variant_races(pattern: str | None) -> list[Race]:
    """Variants of one family and type race wherever their cases have the same name."""
    races: dict[tuple[str, str], tuple[Case, list[Kernel]]] = {}
    for kernel in kernels.variants().values():
        for case in families.family(kernel.family).cases(kernel):
            if matching(pattern, [f"{kernel.name}/{case.name}", kernel.name]):
                key = f"{kernel.family}/{kernel.type}", case.name
                races.setdefault(key, (case, []))[1].append(kernel)
    return [partial(_race_variants, group, *race) for (group, _), race in races.items()]


def _done(work: Work, plan: ukern.Plan) -> Work | None:
    """The case's work with the plan's arithmetic, if that is less (Winograd) or of another type."""
    steps = [step.work for step in plan.program.steps if step.work.multiply_adds]
    if not steps:
        return None
    count = work.multiply_adds
    if uses_winograd(plan):
        count = min(count, sum(step.multiply_adds for step in steps))
    arithmetic = max(steps, key=lambda step: step.multiply_adds).arithmetic
    done = work._replace(multiply_adds=count, arithmetic=arithmetic)
    return None if done == work else done


def own_row(name: str, group: str, trial: Trial, plan: ukern.Plan) -> Row:
    return Row(
        name, name, group, OWN, done=_done(trial.work, plan), kernels=plan.kernels,
        workspace_bytes=plan.workspace_bytes,
    )  # fmt: skip


def with_rivals(own: Row, timers: Mapping[str, Timer]) -> list[Row]:
    rivals = (entrant for entrant in timers if entrant != OWN)
    return [own, *(Row(f"{own.name}/{e}", own.race, own.group, e, plain=own.plain) for e in rivals)]


def peer_timers(trial: Trial, threads: int) -> dict[str, Timer]:
    return {peer: timing.in_python(run) for peer, run in peers(trial, threads).items()}


def _race_plain(planned: Row, trial: Trial, visit: Pass) -> list[Row]:
    name, threads, call = f"{planned.name}/plain", planned.threads, plain_call(trial)
    own = Row(name, name, planned.group, OWN, threads=threads, plain=True, done=planned.done)
    with thread_limit(threads):
        if visit.first and (error := error_of(trial, call)):
            return [replace(own, error=error)]
        calls = {OWN: call, **peers(trial, threads)}
        timers = {entrant: timing.in_python(run) for entrant, run in calls.items()}
        rows = timed(trial, with_rivals(own, timers), timers, threads, visit)
        if visit.first and isinstance(trial, network.NetworkTrial):
            found = answers(trial, calls, threads)
            rows = [replace(row, answer=found[row.entrant]) for row in rows]
        return rows


def race_operator(
    case: Case, threads: int, with_peers: bool, layers: bool, visit: Pass
) -> list[Row]:
    """Times `plan()` from Python, as the peers are; with peers, the plain calls too."""
    trial = case.build()
    trial = replace(trial, reference=cache(trial.reference))
    plan = trial.plan(threads=threads)
    name = case.name if threads == 1 else f"{case.name}/threads:{threads}"
    own = replace(own_row(name, case.group, trial, plan), threads=threads)
    if visit.first and (error := error_of(trial, plan)):
        return [replace(own, error=error)]
    if visit.first and layers:
        own = replace(own, layers=plan.profile().layers)
    if visit.first and plan.program.interface.repacker:
        phases = dict(plan.profile())
        packing = plan.profile(packing=True)[KERNEL] - phases[KERNEL]
        reused = sum(phases.values())
        totals = {
            "weights reused": reused,
            "packing": packing,
            "packing included": reused + packing,
        }
        own = replace(own, phases=phases | totals)
    timers = {OWN: timing.in_python(plan)}
    if trial.operator is ukern.transpose and threads == 1:
        x, out = trial.args[0], trial.kwargs["out"]
        timers[MEMCPY] = timing.memcpy(out, x if x.flags.c_contiguous else aligned(np.copy(out)))
    if with_peers:
        timers |= peer_timers(trial, threads)
    rows = timed(trial, with_rivals(own, timers), timers, threads, visit)
    if timers.keys() - {OWN, MEMCPY} and (plain := plain_trial(trial)):
        rows += _race_plain(own, plain, visit)
    return rows


def network_threads() -> list[int]:
    """One, all, and the powers of two between."""
    most = default_threads()
    return sorted({1 << i for i in range(most.bit_length())} | {most})


def operator_races(
    pattern: str | None, threads: Sequence[int] | None, with_peers: bool, layers: bool = False
) -> list[Race]:
    return [
        partial(race_operator, case, count, with_peers, layers)
        for family, standard in families.defining("standard").items()
        for case in standard()
        if matching(pattern, [case.name]) and (case.routine or pattern or with_peers)
        for count in threads or (network_threads() if family == "network" else [1])
    ]
