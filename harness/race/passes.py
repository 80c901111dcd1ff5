"""Goes through the calls again and again, each time in new processes and in a new order."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from time import perf_counter

from .ledger import FULL_PASSES, RUN, Ledger
from .pairs import TITLES, Failure, Pair

MOST_PASSES = 60
SHARE_OF_REST = 1 / 8  # of the time that is left, for one pass: a verdict needs many passes


class Race:
    def __init__(
        self, start: Callable[[], AbstractContextManager[Pair]], keep: Callable[[str], object]
    ) -> None:
        """`start` gives a new pair, and `keep` filters the calls by name."""
        self.start = start
        with start() as pair:
            old, new = pair.together("names")
        self.cases = {name: tuple(case) for name, case in new.items() if keep(name)}
        self.ledger = Ledger({name: case[0] for name, case in self.cases.items()})
        for name in filter(keep, sorted(old.keys() ^ new.keys())):
            self.ledger.leave_out(name, f"only {TITLES[name in new]} has it")
        self.paces: dict[str, float] = {}

    def _visit(self, pair: Pair, name: str) -> None:
        ratios, is_new = pair.plan(name), name not in self.paces
        if is_new:
            (_, old), (exact, new) = pair.in_turn(0, "result")
            if exact:
                self.ledger.exact.add(name)
            if old != new:
                self.ledger.other_bits.add(name)
            self.paces[name] = pair.pace()
        self.ledger.passes[-1][name] = ratios | {RUN: pair.race(self.paces[name], is_new)}

    def _case(self, pair: Pair, names: Sequence[str]) -> None:
        """Calls that take the same arguments."""
        start, built = perf_counter(), False
        for name in names:
            try:
                if not built:
                    pair.build(name)
                    arguments = [] if name in self.paces else pair.together("arguments")
                    if len(set(map(str, arguments))) > 1:
                        self.ledger.leave_out(name, "its arguments differ")
                        continue
                    built = True
                self._visit(pair, name)
            except Failure as failure:
                self.ledger.leave_out(name, str(failure), failure.title == TITLES[1])
        self.ledger.costs |= dict.fromkeys(names, (perf_counter() - start) / len(names))

    def _pass(self, names: Collection[str], tick: Callable[[], None]) -> None:
        cases = defaultdict(list)
        for name in random.sample(sorted(names), len(names)):
            cases[self.cases[name]].append(name)
        self.ledger.passes.append({})
        with self.start() as pair:
            for members in random.sample(list(cases.values()), len(cases)):
                self._case(pair, members)
                tick()

    def run(self, seconds: float, show: Callable[[float, str], None]) -> None:
        """Ends when all is settled or the time is up, but not before the full passes."""
        end, passes = perf_counter() + seconds, self.ledger.passes

        def tick() -> None:
            show(min(1, 1 - (end - perf_counter()) / seconds), f"pass {len(passes)}")

        while len(passes) < MOST_PASSES:
            left = end - perf_counter()
            if left <= 0 and len(passes) >= FULL_PASSES:
                return
            if not (names := self.ledger.next_calls(max(left * SHARE_OF_REST, min(left, 2)))):
                return
            self._pass(names, tick)
