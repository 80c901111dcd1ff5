"""`make compare`: its statistics on made-up times, and its two processes on small calls."""

import random
import subprocess
from contextlib import nullcontext
from functools import partial
from math import log, log1p
from pathlib import Path

import numpy as np
import pytest

import ukern
from ukern.harness.race import builds, catalogue, report, side
from ukern.harness.race.estimates import Verdict, estimate, student
from ukern.harness.race.ledger import FULL_PASSES, PLAN
from ukern.harness.race.pairs import TITLES, Failure, Pair, pair
from ukern.harness.race.passes import Race


@pytest.mark.parametrize(
    ("risk", "freedom", "t"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 5, 2.571), (0.01, 10, 3.169), (0.001, 30, 3.646)],
)
def test_students_t_is_that_of_the_tables(risk, freedom, t):
    assert student(risk, freedom) == pytest.approx(t, abs=1e-3)


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([0.05], Verdict.OPEN),
        ([0.049, 0.05, 0.051] * 2, Verdict.SLOWER),
        ([-0.049, -0.05, -0.051] * 2, Verdict.FASTER),
        ([0.0049, 0.005, 0.0051] * 9, Verdict.SAME),
        ([-0.1, 0.0, 0.1], Verdict.OPEN),
    ],
)
def test_a_verdict_needs_both_size_and_certainty(ratios, verdict):
    assert estimate(ratios).verdict(0.03, 100) is verdict


class MadeUp:
    """A pair with 2% of noise in each visit, outliers, and a bias for each list in each process."""

    def __init__(self, rng, slower=(), planning=0.0):
        self.rng, self.slower, self.planning = rng, dict(slower), planning
        self.bias = [rng.gauss(0, 0.01) for _ in range(4)]

    def together(self, method):
        names = {f"{i}/{j}": (str(i), str(j)) for i in range(4) for j in range(10)}
        return [names, names] if method == "names" else [[], []]

    def in_turn(self, first, method):
        return [(True, [1]), (True, [1])]

    def build(self, name):
        pass

    def pace(self):
        return 1.0

    def plan(self, name):
        self.name = name
        return {PLAN: self.rng.gauss(self.planning, 0.1)}

    def race(self, pace, has_run):
        noise = self.rng.gauss(0, 0.15 if self.rng.random() < 0.02 else 0.02)
        return log1p(self.slower.get(self.name, 0)) + self.bias[int(self.name[0])] + noise


def raced(make, keep=bool):
    race = Race(lambda: nullcontext(make()), keep)
    race.run(1e6, lambda *_: None)
    return race.ledger


def made_up(seed, **changes):
    random.seed(seed)
    return raced(partial(MadeUp, random.Random(seed), **changes))


def moved(findings):
    return {name: found.verdict for name, found in findings.items() if found.moved}


def test_equal_builds_raise_no_alarm():
    for seed in range(10):
        ledger = made_up(seed)
        assert not ledger.failed()
        assert {found.verdict for found in ledger.lists().values()} == {Verdict.SAME}


def test_a_case_that_is_five_percent_slower_is_named():
    found = [moved(made_up(seed, slower={"2/7": 0.05}).cases()) for seed in range(10)]
    assert found.count({"2/7": Verdict.SLOWER}) >= 9


def test_a_list_that_is_three_percent_slower_fails_the_race():
    ledger = made_up(0, slower={f"1/{j}": 0.03 for j in range(10)})
    assert moved(ledger.lists()) == {"1": Verdict.SLOWER} and ledger.failed()


def test_a_faster_case_is_shown_and_passes():
    ledger = made_up(0, slower={"0/0": -0.2})
    assert not ledger.failed()
    assert "faster       0/0" in "\n".join(report.lines(ledger))


def test_slower_planning_fails_the_race():
    ledger = made_up(0, planning=0.2)
    assert set(moved(ledger.lists(PLAN)).values()) == {Verdict.SLOWER} and ledger.failed()


def test_the_full_passes_run_even_when_the_time_is_up():
    race = Race(lambda: nullcontext(MadeUp(random.Random(0))), bool)
    race.run(1e-9, lambda *_: None)
    assert list(map(len, race.ledger.passes)) == [40] * FULL_PASSES


@pytest.mark.parametrize("exact", [True, False])
def test_only_an_exact_result_must_keep_its_bits(exact):
    class Changed(MadeUp):
        def in_turn(self, first, method):
            return [(exact, [1]), (exact, [1 + (self.name == "3/3")])]

    ledger = raced(partial(Changed, random.Random(0)))
    assert ledger.other_bits == {"3/3"} and ledger.failed() == exact


@pytest.mark.parametrize("title", TITLES)
def test_an_error_counts_against_the_working_tree_only_if_it_is_its_own(title):
    class Failing(MadeUp):
        def plan(self, name):
            if name == "3/3":
                raise Failure(title, "ValueError: no")
            return super().plan(name)

    ledger = raced(partial(Failing, random.Random(0)))
    assert ledger.left_out == {"3/3": f"{title}: ValueError: no"} and len(ledger.cases()) == 39
    assert ledger.failed() == (title == "the working tree")


def test_both_sides_run_as_often_and_take_turns_to_go_first():
    log_of_turns = []

    class Clock:
        def __init__(self, seconds):
            self.seconds = seconds

        def ask(self, *request):
            log_of_turns.append((self.seconds, request))
            return self.seconds

    assert Pair([Clock(2e-6), Clock(3e-6)]).race(2e-6, True) == pytest.approx(log(1.5))
    assert len({request for _, request in log_of_turns}) == 1
    assert sorted(seconds for seconds, _ in log_of_turns[::2]) == [2e-6, 2e-6, 3e-6, 3e-6]


def test_every_call_has_a_name_of_its_own():
    names = [(case, kernel) for case, _, _, kernel in catalogue.calls()]
    assert len(set(names)) == len(names) > 500


def test_a_base_must_be_a_commit(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for revision in "", "nowhere", "--help":
        with pytest.raises(ValueError, match="BASE must name a commit"):
            builds.resolve(tmp_path, revision)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.host
def test_each_process_runs_its_own_build_and_differences_show(tmp_path):
    checkout = Path(ukern.__file__).parents[1]
    roots = [builds.snapshot(checkout, tmp_path / name) for name in ("old", "new")]
    families = roots[1] / "ukern/harness/families"
    edit(families / "transpose.py", "SIDES = (32, 64,", "SIDES = (32, 65,")
    edit(families / "qadd.py", "least + 254", "least + 200")
    edit(families.parent / "maps.py", "dtype, seed) for", "dtype, seed + 1) for")
    lookup = next(f"{k}/{case}" for case, _, _, k in catalogue.calls() if "_lookup_" in (k or ""))
    wanted = {*(f"transpose/x8/{n}" for n in (32, 64, 65)), "qadd/49x512", lookup}
    race = Race(partial(pair, roots, tmp_path), wanted.__contains__)
    race.run(1e-9, lambda *_: None)
    ledger = race.ledger
    assert ledger.left_out == {
        "transpose/x8/64": "only the base has it",
        "transpose/x8/65": "only the working tree has it",
        lookup: "its arguments differ",
    }
    assert ledger.exact == ledger.cases().keys() == {"transpose/x8/32", "qadd/49x512"}
    assert ledger.other_bits == {"qadd/49x512"} and ledger.failed()


def test_an_array_is_described_by_its_layout_and_contents():
    x = np.arange(6, dtype="u1").reshape(2, 3)
    others = x[:, ::-1].copy(), np.asfortranarray(x), x.view("i1"), x.reshape(3, 2)
    assert side._describe(x, True) == side._describe(x.copy(), True)
    assert all(side._describe(x, True) != side._describe(other, True) for other in others)
