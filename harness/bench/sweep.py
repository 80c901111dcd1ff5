"""Times cases that nobody chose, beside the best installed peer, to find the slow corners."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from rich.console import RenderableType

from ukern.core.groups import grouped
from ukern.core.threads import default_threads

from .. import families
from ..draws import Draw
from ..filters import matching
from ..trial import Case, Trial
from . import measuring, timing
from .measuring import ONE_SHOT, OWN, Pass, Race, Row, with_rivals
from .peers import NO_REORDERS
from .plain import plain_call, plain_trial, thread_limit
from .ratios import medians, peer_medians, races
from .summary import noise
from .tables import duration, failures, mean_and_lowest, table, text
from .timing import Timer

DEFAULT_CASES = 300
CONTENDING = 1.5  # a peer that starts this far behind the fastest one is not timed further
# A slow corner is a case this long that is this far behind.
LONG_SECONDS, SLOW_RATIO = 20e-6, 0.9
WAYS, PLAIN_WAYS = {OWN: "plan", ONE_SHOT: "one-shot"}, {OWN: "plain"}
Threads = Sequence[int | None]  # None is the default number


def drawn(seed: int, count: int) -> list[Case]:
    """The operations take turns. A case depends on the seed and its number alone."""
    sweeps, cases = list(families.defining("sweep").items()), []
    for number in range(count):
        family, sweep = sweeps[number % len(sweeps)]
        case = sweep(Draw.seeded(seed << 32 | number))
        cases.append(Case(f"sweep/{number}/{case.name}", case.build, case.group or family))
    return cases


def _contenders(timers: Mapping[str, Timer]) -> dict[str, Timer]:
    if len(timers) < 2:
        return dict(timers)
    paces = {}
    for name, timer in timers.items():
        timing.settle()
        paces[name] = timing.calibrate(timer)[1]
    # A short sample may be unlucky, so only those that are costly to time drop out.
    bound = max(CONTENDING * min(paces.values()), timing.SLOW_SECONDS)
    return {name: timer for name, timer in timers.items() if paces[name] <= bound}


def _race_on(case: Case, trial: Trial, threads: int | None, plain: bool, visit: Pass) -> list[Row]:
    name, count = f"{case.name}/threads:{threads or 'default'}", threads or default_threads()
    plan = trial.plan(threads=threads)
    own = replace(measuring.own_row(name, case.group, trial, plan), plain=plain)
    calls: dict[str, Callable[[], Any]] = {OWN: plan}
    if plain:
        calls[OWN] = plain_call(trial)
    else:
        calls[ONE_SHOT] = partial(trial.operator, *trial.args, **trial.kwargs, threads=threads)
    with thread_limit(count) if plain else nullcontext():
        if visit.first and (error := measuring.error_of(trial, calls[OWN])):
            return [replace(own, error=error)]
        rivals = measuring.peer_timers(trial, count)
        rivals.pop(NO_REORDERS, None)
        timers = {way: timing.in_python(call) for way, call in calls.items()} | _contenders(rivals)
        return measuring.timed(trial, with_rivals(own, timers), timers, count, visit)


def _race(case: Case, threads: Threads, plain: bool, visit: Pass) -> list[Row]:
    trial = case.build()
    trial = (plain_trial(trial) if plain else None) or trial
    trial = replace(trial, reference=cache(trial.reference))
    return [row for count in threads for row in _race_on(case, trial, count, plain, visit)]


def sweep_races(
    seed: int, count: int, pattern: str | None, threads: Threads | None = None, plain: bool = False
) -> list[Race]:
    cases = (case for case in drawn(seed, count) if matching(pattern, [case.name]))
    return [partial(_race, case, threads or (1, None), plain) for case in cases]


class Result(NamedTuple):
    """One way of making one call."""

    case: str
    operation: str
    way: str
    seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def results(rows: Sequence[Row]) -> list[Result]:
    """Those that a peer could be timed on, worst first."""
    found = []
    for race in races(rows):
        times, rivals = medians(race), peer_medians(race)
        case, _, threads = race[0].race.rpartition("/threads:")
        threads = "1 thread" if threads == "1" else f"{threads} threads"
        for entrant, way in (PLAIN_WAYS if race[0].plain else WAYS).items() if rivals else ():
            peer = min(rivals, key=rivals.__getitem__)
            own = case, race[0].group, f"{way}, {threads}", times[entrant]
            found.append(Result(*own, peer, rivals[peer]))
    return sorted(found, key=lambda result: result.ratio)


def report(rows: Sequence[Row]) -> Iterator[RenderableType]:
    found = results(rows)
    # By the threads, and then with plans first.
    ways = sorted({r.way for r in found}, key=lambda way: (way.split()[1], "plan" not in way))
    cases = grouped(found, lambda result: result.case)
    made = table("× the best peer, worst first", "case", "peer", "ukern", "peer", *ways, left=2)
    for case, own in cases.items():
        worst, ratios = own[0], {result.way: f"{result.ratio:.2f}" for result in own}
        times = duration(worst.seconds), duration(worst.peer_seconds)
        made.add_row(text(case), worst.peer, *times, *(ratios.get(way, "") for way in ways))
    yield made

    slow = f"over {duration(LONG_SECONDS)} and under {SLOW_RATIO}"
    made = table("geometric mean (lowest)", "operation", "cases", *ways, slow)
    operations = sorted(grouped(found, lambda result: result.operation).items())
    for operation, own in [*operations, ("all", found)]:
        means = (mean_and_lowest([r.ratio for r in own if r.way == way], ".2f") for way in ways)
        corners = {r.case for r in own if r.seconds > LONG_SECONDS and r.ratio < SLOW_RATIO}
        made.add_row(operation, str(len({r.case for r in own})), *means, str(len(corners)))
    yield made

    alone = [race[0] for race in races(rows) if race[0].timing and not peer_medians(race)]
    if alone:
        made = table("no installed peer does these", "case", "plan", "of limit")
        for row in alone:
            seconds = medians([row])[OWN]
            made.add_row(text(row.name), duration(seconds), f"{row.limit / seconds:.0%}")
        yield made
    yield from noise(rows)
    yield from failures(rows)
