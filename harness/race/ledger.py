"""What a race has seen so far, what follows from it, and what to time next."""

from collections.abc import Iterable, Mapping
from math import log1p
from statistics import fmean
from typing import NamedTuple

from ukern.core.groups import grouped

from .estimates import Estimate, Verdict, estimate

RUN, PLAN, LOAD = "run", "plan", "load"
LIST_THRESHOLD, CASE_THRESHOLD, PLANNING_THRESHOLD = 0.03, 0.05, 0.10
FULL_PASSES = 3

Pass = dict[str, dict[str, float]]  # by call and measure: log(working tree's time / base's)


class Finding(NamedTuple):
    names: tuple[str, ...]  # of the calls whose geometric mean it is
    estimate: Estimate
    verdict: Verdict
    threshold: float

    @property
    def moved(self) -> bool:
        return self.verdict in (Verdict.SLOWER, Verdict.FASTER)

    @property
    def suspect(self) -> bool:
        """Whether it leans far enough that more samples may well show a change."""
        leans = abs(self.estimate.mean) > log1p(self.threshold) / 2
        return leans and not self.moved and abs(self.estimate.mean) > self.estimate.error


class Ledger:
    def __init__(self, groups: Mapping[str, str]) -> None:
        self.groups = dict(groups)  # the list of each call that is in the race
        self.passes: list[Pass] = []
        self.costs: dict[str, float] = {}  # the seconds that a call's last visit took
        self.exact: set[str] = set()
        self.other_bits: set[str] = set()
        self.left_out: dict[str, str] = {}  # and why
        self.broken: set[str] = set()  # of those, the ones that fail in the working tree

    def leave_out(self, name: str, reason: str, broken: bool = False) -> None:
        self.groups.pop(name, None)
        self.left_out[name] = reason
        if broken:
            self.broken.add(name)

    def _findings(
        self, subjects: Mapping[str, Iterable[str]], measure: str, threshold: float
    ) -> dict[str, Finding]:
        """A pass that timed all of a subject's calls is one sample: they shared its processes."""
        found = {}
        for title, members in subjects.items():
            names = tuple(members)
            whole = [p for p in self.passes if all(measure in p.get(n, ()) for n in names)]
            if names and whole:
                seen = estimate([fmean(p[n][measure] for n in names) for p in whole])
                # Lists and their planning times, and single cases, each get a third of the risk.
                verdict = seen.verdict(threshold, 3 * len(subjects))
                found[title] = Finding(names, seen, verdict, threshold)
        return found

    def _means(self, lists: Mapping[str, Iterable[str]], measure: str) -> dict[str, Finding]:
        threshold = LIST_THRESHOLD if measure == RUN else PLANNING_THRESHOLD
        return self._findings(lists, measure, threshold)

    def lists(self, measure: str = RUN) -> dict[str, Finding]:
        return self._means(grouped(self.groups, self.groups.__getitem__), measure)

    def cases(self) -> dict[str, Finding]:
        return self._findings({name: [name] for name in self.groups}, RUN, CASE_THRESHOLD)

    def overall(self, measure: str) -> Finding | None:
        names = [n for n in self.groups if any(measure in p.get(n, ()) for p in self.passes)]
        return self._means({"": names}, measure).get("")

    def by_list(self) -> list[Finding]:
        return [found for measure in (RUN, PLAN, LOAD) for found in self.lists(measure).values()]

    def failed(self) -> bool:
        slower = any(f.verdict is Verdict.SLOWER for f in (*self.by_list(), *self.cases().values()))
        return slower or bool(self.broken or self.exact & self.other_bits)

    def next_calls(self, seconds: float) -> set[str]:
        """All calls at first; then those of open questions, as many as take about this long.

        Suspects come first, and among equals whatever has had the least time so far.
        """
        if len(self.passes) < FULL_PASSES:
            return set(self.groups)

        def cost(names: Iterable[str]) -> float:
            return sum(self.costs[name] for name in names)

        ranked = [
            (0 if f.suspect else 1 + single, single, cost(f.names) * f.estimate.samples, f.names)
            for single, findings in ((False, self.by_list()), (True, self.cases().values()))
            for f in findings
            if f.suspect or f.verdict is Verdict.OPEN
        ]
        chosen: set[str] = set()
        for *_, names in sorted(ranked):
            if (more := cost(set(names) - chosen)) <= seconds:
                chosen.update(names)
                seconds -= more
        return chosen
