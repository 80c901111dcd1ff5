"""The search: case after case, one knob at a time.

The first case that meets a decision searches it. What it finds must then hold on neighbouring
shapes, and on every other case of the class; otherwise the class gets its old settings back.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from numbers import Real
from statistics import geometric_mean
from time import perf_counter

from ukern import Plan
from ukern.core import tuning
from ukern.core.choices import Decision
from ukern.core.lazy import cached_property
from ukern.core.tuning import Settings, Value

from .. import terminal
from ..trial import Mismatch
from . import programs, racing, store
from .outcome import Check, Outcome
from .racing import OutOfTime, Times
from .subjects import Call, Judge, Subject, audit, resizings, shapes

MOST_LOSS = 0.02  # on any other shape; the promise is 3%, and a measurement has its own error
# A smaller gain over a class is often gone by the next run. A user's own call may be a whole model.
LEAST_CLASS_GAIN, LEAST_OWN_GAIN = 0.05, 0.01
NEIGHBOURS = 2
# Most cases meet no new decision, so one that does may take several even shares of the time left.
SHARES = 4
SEARCHING = 0.9  # of the budget; the rest is for the checks on other shapes
RUNS_PER_KNOB = 60  # about what racing and confirming take

Wanted = Callable[[Decision], bool]
Show = Callable[[float, str], None]


def _decisions(call: Call, plan: Plan) -> list[Decision]:
    return [*call.packing, *plan.program.decisions]


def _alternatives(decision: Decision) -> list[Value]:
    """The other options. Of numbers that give one program, the nearest to the default is tried."""
    values, default = decision.values, decision.default
    if isinstance(default, int) and default in values:
        order = {value: abs(i - values.index(default)) for i, value in enumerate(values)}
        values.sort(key=order.__getitem__)
    return [value for value in dict.fromkeys([default, *values]) if value != decision.value]


class Visit:
    """One subject's turn. `found` holds its winners until other shapes have confirmed them."""

    def __init__(self, subject: Subject, outcome: Outcome, start: Settings, end: float) -> None:
        self.subject, self.outcome, self.start, self.end = subject, outcome, start, end
        self.settings = tuning.in_force()
        self.call = subject.build(self.settings)
        self.found: dict[tuple[str, str], Value | None] = {}

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.call)

    def _sampler(self, plan: Plan, steps: list[int] | None = None) -> racing.Sampler:
        return racing.sampler(programs.timer(plan, steps), self.end)

    def _entrants(
        self, decision: Decision, standing: Plan, until: float
    ) -> dict[Value, tuple[Call, Plan, programs.Fingerprint]]:
        """The standing choice, and the alternatives that differ from it and give right results."""
        entrants = {decision.value: (self.call, standing, programs.fingerprint(standing))}
        seen = {entrants[decision.value][2]}
        for value in _alternatives(decision):
            if len(entrants) > 1 and perf_counter() > until:
                break
            settings = store.changed(self.settings, {decision[:2]: value})
            call = self.subject.build(settings) if decision in self.call.packing else self.call
            plan = call.plan(settings, standing.request.threads)
            if (fingerprint := programs.fingerprint(plan)) in seen:
                continue
            seen.add(fingerprint)
            judge = self.judge
            try:
                judge.check(plan)
                entrants[value] = call, plan, fingerprint
            except Mismatch as mismatch:
                candidate = f"{decision.knob} = {value} in {decision.key}"
                self.outcome.rejected[candidate] = str(mismatch)
        return entrants

    def _sound(self, plan: Plan, standing: Plan) -> bool:
        new = {k for s in plan.program.steps for k in s.kernels if k.name not in standing.kernels}
        errors = {kernel.name: error for kernel in new if (error := audit(kernel))}
        self.outcome.rejected |= errors
        return not errors

    def _settle(self, decision: Decision, standing: Plan, until: float) -> bool:
        """Searches one knob. Returns whether this subject gave it anything to choose from."""
        entrants = self._entrants(decision, standing, until)
        if len(entrants) < 2:
            return False
        steps = programs.differing_steps([entrant[2] for entrant in entrants.values()])
        samplers = {value: self._sampler(entrant[1], steps) for value, entrant in entrants.items()}
        for value in racing.ranking(samplers):
            call, plan, _ = entrants[value]
            if plan is standing or not racing.confirms(samplers[decision.value], samplers[value]):
                break
            if self._sound(plan, standing):
                self.found[decision[:2]] = None if value == decision.default else value
                self.call, self.settings = call, store.changed(self.settings, self.found)
                break
        return True

    def search(self, threads: int | None, wanted: Wanted, until: float) -> bool:
        """Returns whether there was time for every open decision."""
        outcome, met = self.outcome, set[tuple[str, str]]()
        while True:
            plan = self.call.plan(self.settings, threads)
            fresh = (d for d in _decisions(self.call, plan) if d[:2] not in outcome.searched)
            decision = next((d for d in fresh if d[:2] not in met and wanted(d)), None)
            if decision is None:
                return True
            seconds = min(map(programs.timer(plan), (1, 1)))
            if perf_counter() + RUNS_PER_KNOB * seconds > until:
                return False
            met.add(decision[:2])
            if self._settle(decision, plan, (perf_counter() + until) / 2):
                outcome.searched.add(decision[:2])

    def _untuned(self, keys: Iterable[str]) -> Call:
        """The call as it was before this run."""
        repacked = {d.key for d in self.call.packing}.intersection(keys)
        return self.subject.build(self.start) if repacked else self.call

    def _measure(self, before: Call, after: Call) -> tuple[set[str], list[Times]]:
        """The classes that a call meets, and its times on each thread count that matters."""
        keys, times, seen = set[str](), [], set()
        for threads in self.subject.threads:
            plans = before.plan(self.start, threads), after.plan(self.settings, threads)
            keys.update(d.key for d in _decisions(after, plans[1]))
            old, new = map(programs.fingerprint, plans)
            if old != new and (old, new) not in seen:
                seen.add((old, new))
                samplers = [self._sampler(plan) for plan in plans]
                first = racing.compared(*samplers)
                times.append(racing.compared(*samplers) if _loses(first) else first)
        return keys, times

    def _neighbours(self, before: Call, keys: set[str]) -> Iterator[tuple[Call, Call]]:
        """Other shapes of those classes, before and after."""
        for resize in resizings(self.call):
            with suppress(ValueError):
                after = resize(self.call)
                plans = (after.plan(self.settings, n) for n in self.subject.threads)
                if any(d.key in keys for plan in plans for d in _decisions(after, plan)):
                    yield after if before is self.call else resize(before), after

    def _record(self, keys: set[str], shape: str, times: list[Times]) -> None:
        for key in keys:
            self.outcome.checks.setdefault(key, []).extend(Check(shape, t) for t in times)

    def _withdraw(self, keys: set[str]) -> None:
        outcome = self.outcome
        knobs = [(key, knob) for key in keys for knob in outcome.changes.pop(key, ())]
        store.save({(key, knob): self.start.get(key, {}).get(knob) for key, knob in knobs})
        self.settings = tuning.in_force()
        outcome.withdrawn |= keys
        for key in keys:
            outcome.checks.pop(key, None)

    def classes(self) -> set[str]:
        plans = (self.call.plan(self.settings, threads) for threads in self.subject.threads)
        return {d.key for plan in plans for d in _decisions(self.call, plan)}

    def guard(self) -> None:
        """Withdraws what other subjects found, if it slows this one."""
        if keys := self.classes() & self.outcome.changes.keys():
            before = self._untuned(keys)
            _, times = self._measure(before, self.call)
            if any(map(_loses, times)):
                self._withdraw(keys)
                self.call = self.subject.build(self.settings) if self.call.packing else self.call
            else:
                self._record(keys, self.subject.name, times)

    def conclude(self) -> None:
        """Keeps what was found, unless a fresh measurement shows a loss or no gain."""
        keys = {key for key, _ in self.found}
        if not keys:
            return
        before = self._untuned(keys | self.outcome.changes.keys())
        measured = []
        for calls in islice(self._neighbours(before, keys), NEIGHBOURS * self.subject.general):
            met, times = self._measure(*calls)
            if times:
                measured.append((keys & met, f"{shapes(calls[1].request)}", times))
        if alone := keys.difference(*(met for met, _, _ in measured)):
            if not (times := self._measure(before, self.call)[1]):
                return
            measured.append((alone, f"{self.subject.name}, as searched", times))
        every = [t for _, _, times in measured for t in times]
        gain = geometric_mean(t.speedup for t in every) - 1
        least = LEAST_CLASS_GAIN if self.subject.general else LEAST_OWN_GAIN
        if gain < least or any(map(_loses, every)):
            self.outcome.withdrawn |= keys - self.outcome.changes.keys()
            return
        for record in measured:
            self._record(*record)
        for (key, knob), value in self.found.items():
            self.outcome.changes.setdefault(key, {})[knob] = value
        store.save(self.found)


def _loses(times: Times) -> bool:
    return times.after > times.before * (1 + MOST_LOSS)


class Tuning:
    """The subjects' turns. It saves each one's findings as soon as they are confirmed."""

    def __init__(self, subjects: Sequence[Subject], budget: float, wanted: Wanted) -> None:
        self.budget, self.wanted, self.end = budget, wanted, perf_counter() + budget
        store.save({})  # a file that cannot be written fails now, not after the search
        self.start, self.outcome = tuning.in_force(), Outcome(tuning.path())
        self.unfinished = dict.fromkeys(subjects)
        self.seen: dict[Subject, Settings] = {}  # the settings of its classes, as it left them

    def _visit(self, subject: Subject, until: float | None) -> None:
        """Checks the others' findings on a subject, and searches it until then, if ever."""
        try:
            visit = Visit(subject, self.outcome, self.start, self.end)
            visit.guard()
            if until is not None:
                try:
                    finished = [visit.search(n, self.wanted, until) for n in subject.threads]
                except KeyboardInterrupt:
                    self.outcome.interrupted = True
                    visit.conclude()  # a model is one subject, and may have taken the whole run
                    raise
                visit.conclude()
                if all(finished):
                    del self.unfinished[subject]
            self.seen[subject] = {key: tuning.in_force().get(key, {}) for key in visit.classes()}
        except Mismatch as mismatch:
            self.outcome.rejected[f"the untuned plan of {subject.name}"] = str(mismatch)
            self.unfinished.pop(subject, None)

    def search(self, show: Show) -> None:
        stop, subjects = self.end - (1 - SEARCHING) * self.budget, list(self.unfinished)
        for done, subject in enumerate(subjects):
            if (now := perf_counter()) > stop:
                return
            show(1 - (self.end - now) / self.budget, subject.name)
            self._visit(subject, now + (stop - now) * min(1, SHARES / (len(subjects) - done)))

    def recheck(self, show: Show) -> None:
        """Returns to the subjects whose classes were changed after their turn."""
        for subject, seen in list(self.seen.items()):
            if (now := perf_counter()) > self.end:
                return
            if any(tuning.in_force().get(key, {}) != knobs for key, knobs in seen.items()):
                show(1 - (self.end - now) / self.budget, subject.name)
                self._visit(subject, None)


def search(subjects: Sequence[Subject], budget: float, wanted: Wanted = lambda _: True) -> Outcome:
    if not isinstance(budget, Real) or not 0 < budget < math.inf:
        raise ValueError(f"budget must be a positive number of seconds, not {budget!r}")
    run = Tuning(subjects, budget, wanted)
    try:
        with suppress(OutOfTime), terminal.progress_bar("tuning, of the budget") as show:
            run.search(show)
            run.search(show)  # the slow subjects share what the quick ones left
            run.recheck(show)
    except KeyboardInterrupt:
        run.outcome.interrupted = True
    run.outcome.unreached = len(run.unfinished)
    return run.outcome
