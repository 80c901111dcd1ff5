"""The tuner, on a clock that the tests control: nothing here depends on the machine's speed."""

import itertools
import json
from functools import partial

import numpy as np
import pytest

import ukern
from ukern._native import ffi
from ukern.core import kernels, tuning
from ukern.core.target import host
from ukern.harness import tune
from ukern.harness.families import qadd
from ukern.harness.operators.products.cases import Form, timed
from ukern.harness.trial import Case
from ukern.harness.tuner import programs, racing, search, subjects

pytestmark = pytest.mark.usefixtures("tuning_file")

CASE = Case("adds", lambda: qadd.timed((60, 256), (1, 1, 1), "u1"))


@pytest.fixture
def clock(monkeypatch):
    """Takes a function from a plan to the microseconds that it is to seem to take."""

    def install(microseconds):
        def timer(plan, steps=None):
            return lambda iterations: iterations * microseconds(plan) * 1e-6

        monkeypatch.setattr(programs, "timer", timer)

    return install


@pytest.fixture
def default():
    return kernels.named(CASE.build().plan().kernels[0])


@pytest.fixture
def other(default):
    return next(k for k in host().usable("qadd", "u8", "fixed") if k != default).name


def favouring(name, time=0.5):
    return lambda plan: time if name in plan.kernels else 1


def entries(file):
    return json.loads(file.read_text())["cpus"][tuning.cpu_key()]


def test_a_winner_is_followed_by_plans_calls_and_new_processes(clock, other, tuning_file, python):
    clock(favouring(other))
    trial = CASE.build()
    plan, inputs = trial.plan(), [a.copy() for a in (*trial.args[:2], trial.kwargs["out"])]
    outcome = tune([plan])
    for before, after in zip(inputs, (*trial.args[:2], trial.kwargs["out"]), strict=True):
        np.testing.assert_array_equal(before, after)
    assert list(entries(tuning_file).values()) == [{"kernel": other}]
    assert plan.kernels == trial.plan().kernels == (other,)
    assert other in str(outcome) and "2.00" in str(outcome)
    trial.check(plan)
    script = """
        import numpy as np, ukern
        a, q = np.zeros((60, 256), "u1"), ukern.Quant(1)
        print(*ukern.plan(ukern.qadd, a, a, q, q, q).kernels)
    """
    assert python(script) == other


def test_tuning_drops_the_cached_programs_of_one_shot_calls(clock, default, add_variant):
    calls = []

    def counted(*arguments):
        calls.append(1)
        default.function(*arguments)

    add_variant(default, "uk_counted", ffi.callback("uk_map_fn", counted))
    trial = CASE.build()
    trial.call()
    clock(favouring("uk_counted"))
    tune(trial.plan())
    calls.clear()
    trial.call()
    assert calls


@pytest.mark.parametrize("where", ["everywhere", "only in tails that the timed shape lacks"])
def test_a_fast_variant_that_is_wrong_is_rejected_and_reported(
    clock, default, add_variant, tuning_file, where
):
    def broken(rows, count, a, a_stride, b, b_stride, out, out_stride, params):
        default.function(rows, count, a, a_stride, b, b_stride, out, out_stride, params)
        if where == "everywhere" or count % 16:
            ffi.cast("uint8_t *", out)[count - 1] ^= 1

    add_variant(default, "uk_broken", ffi.callback("uk_map_fn", broken))
    clock(favouring("uk_broken", 0.1))
    outcome = tune(CASE.build().plan())
    assert entries(tuning_file) == {}
    assert "WRONG" in str(outcome) and "uk_broken" in str(outcome)


@pytest.mark.parametrize("drift", [0.9, 0.99, 1.01, 1.1])
def test_equal_kernels_tie_on_a_drifting_noisy_clock(
    clock, default, add_variant, tuning_file, drift
):
    add_variant(default, "uk_twin", ffi.callback("uk_map_fn", default.function))
    rng, ticks = np.random.default_rng(0), itertools.count()
    clock(lambda plan: drift ** (next(ticks) / 10) * rng.uniform(1, 1.3))
    outcome = tune(CASE.build().plan())
    assert outcome.searched and entries(tuning_file) == {}


def test_chance_alone_rarely_confirms_a_gain():
    rng = np.random.default_rng(0)

    def noisy(scale):
        return lambda: scale * rng.uniform(1, 1.2)

    assert sum(racing.confirms(noisy(1), noisy(1)) for _ in range(1000)) <= 5
    assert sum(racing.confirms(noisy(1), noisy(0.8)) for _ in range(1000)) >= 990


def test_losers_drop_out_after_one_round():
    calls = []
    times = {"slow": 2, "near": 1.03, "best": 1}
    samplers = {name: lambda name=name: calls.append(name) or times[name] for name in times}
    assert racing.ranking(samplers) == ["best", "near", "slow"]
    assert calls.count("slow") == 1 < calls.count("near")


def test_a_gain_is_reported_on_other_shapes_of_its_class(clock, other):
    clock(favouring(other))
    outcome = search.search([subjects.of_case(CASE)], 60)
    [checks] = outcome.checks.values()
    assert checks and not any("60x256" in c.shape or "searched" in c.shape for c in checks)


@pytest.mark.parametrize("elsewhere", [0.97, 1.05])
def test_a_gain_that_other_shapes_of_its_class_lack_is_withdrawn(
    clock, other, tuning_file, elsewhere
):
    def microseconds(plan):
        searched = plan.request.inputs[0].shape == (60, 256)
        return (0.5 if searched else elsewhere) if other in plan.kernels else 1

    clock(microseconds)
    outcome = search.search([subjects.of_case(CASE)], 60)
    assert outcome.withdrawn and entries(tuning_file) == {}


@pytest.mark.parametrize("order", [1, -1], ids=["searched first", "searched last"])
def test_a_gain_that_slows_another_case_of_its_class_is_withdrawn(clock, other, tuning_file, order):
    def microseconds(plan):
        return favouring(other, 1.1 if plan.request.out is plan.request.inputs[0] else 0.5)(plan)

    clock(microseconds)
    in_place = []  # of each call that is built; only the other case is searched

    def build(flag):
        in_place.append(flag)
        return qadd.timed((60, 256), (1, 1, 1), "u1", flag)

    cases = [Case("", partial(build, flag)) for flag in (False, True)][::order]
    outcome = search.search([*map(subjects.of_case, cases)], 60, lambda _: not in_place[-1])
    assert outcome.withdrawn and entries(tuning_file) == {}


def test_an_interruption_keeps_what_was_found(clock, other, tuning_file):
    def interrupt():
        raise KeyboardInterrupt

    clock(favouring(other))
    outcome = search.search([subjects.of_case(CASE), subjects.of_case(Case("", interrupt))], 60)
    assert outcome.interrupted
    assert list(entries(tuning_file).values()) == [{"kernel": other}]


def test_an_interruption_within_a_subject_keeps_its_earlier_knobs(clock, tuning_file):
    def wanted(decision):
        if decision.knob != "kernel":
            raise KeyboardInterrupt
        return True

    slowest = host().usable("transpose", "x32")[-1].name
    clock(favouring(slowest))
    plan = ukern.plan(ukern.transpose, np.zeros((200, 200), "f4"), threads=1)
    assert search.search([subjects.of_plan(plan)], 60, wanted).interrupted
    assert list(entries(tuning_file).values()) == [{"kernel": slowest}]


def test_the_search_ends_with_its_budget(monkeypatch, command):
    now = [0.0]

    def timer(plan, steps=None):
        def run(iterations):
            now[0] += iterations * 1e-3
            return iterations * 1e-3

        return run

    monkeypatch.setattr(programs, "timer", timer)
    for module in search, racing:
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    status, output, _ = command("tune", "--filter", "^transpose/x.*/(32|64)$", "--budget", 0.5)
    assert status == 0 and "unfinished" in output
    assert 0.1 < now[0] <= 0.51


def test_retuning_restores_a_default_that_wins(clock, default, other, tuning_file):
    for winner in other, default.name:
        clock(favouring(winner))
        tune(CASE.build().plan())
    assert entries(tuning_file) == {}


def test_block_sizes_and_thread_thresholds_are_tuned(clock, tuning_file):
    plan = ukern.plan(ukern.transpose, np.zeros((400, 400), "f4"), threads=2)
    untuned = plan.program.steps[0]
    clock(lambda plan: plan.program.steps[0].threads / plan.program.steps[0].tasks ** 0.2)
    tune(plan)
    assert (untuned.threads, plan.program.steps[0].threads) == (2, 1)
    [knobs] = entries(tuning_file).values()
    assert "nanoseconds_per_thread" in knobs and any("bytes" in knob for knob in knobs)


def test_a_packed_layout_is_tuned_and_then_used_by_pack(clock, tuning_file):
    case = Case("packed", lambda: timed(Form(("f4",) * 3, packed="right"), (24, 40, 96)))
    [layout] = case.build().args[1].decisions
    width = next(value for value in layout.values if value != layout.default)
    clock(lambda plan: 1 + (plan.request.options[0][1].layout.panels.width != width))
    search.search([subjects.of_case(case)], 60)
    assert entries(tuning_file) == {layout.key: {layout.knob: width}}
    trial = case.build()
    assert kernels.named(trial.plan().kernels[0]).columns == width
    trial.check(trial.plan())


def test_a_users_packed_weights_are_timed_as_they_are(clock):
    weights, results = ukern.pack(np.ones((40, 96), "f4")), []
    clock(lambda plan: results.append(plan().copy()) or 1)
    assert not tune(ukern.plan(ukern.matmul, np.zeros((24, 40), "f4"), weights)).rejected
    assert results and all(0 < np.abs(result).max() < 40 for result in results)


def test_a_model_is_tuned_for_its_own_layers(clock, command, model_file):
    def plan():
        return ukern.plan(ukern.load(model_file), np.zeros((1, 16, 9, 9), "f4"))

    choice = next(d for d in plan().program.decisions if d.key.startswith("depthwise"))
    other = next(name for name in choice.values if name != choice.default)
    clock(favouring(other))
    assert command("tune", model_file, "--filter", "nothing")[0] == 2
    status, output, _ = command("tune", model_file, "--filter", "depthwise")
    assert status == 0 and other in output and other in plan().kernels


def test_entries_of_other_cpus_and_builds_survive(clock, other, tuning_file):
    stale = {"gone/class": {"kernel": "uk_gone"}}
    cpus = {"another CPU": {"a": {"b": 1}}, tuning.cpu_key(): stale}
    tuning_file.write_text(json.dumps({"version": 1, "note": "ours", "cpus": cpus}))
    clock(favouring(other))
    tune(CASE.build().plan())
    document = json.loads(tuning_file.read_text())
    assert document["note"] == "ours" and document["cpus"]["another CPU"] == cpus["another CPU"]
    assert len(entries(tuning_file)) == 2 and entries(tuning_file).items() >= stale.items()


def test_a_malformed_file_is_set_aside_and_a_later_releases_is_left(clock, tuning_file):
    clock(lambda plan: 1)
    plan = CASE.build().plan()
    tuning_file.write_text('{"version": 1, "cp')
    with pytest.warns(UserWarning, match="tuning.json.bad"):
        tune(plan)
    assert tuning_file.with_name("tuning.json.bad").read_text() == '{"version": 1, "cp'
    tuning_file.write_text('{"version": 2}')
    with pytest.raises(ValueError, match="later release"):
        tune(plan)
    assert tuning_file.read_text() == '{"version": 2}'


def test_a_failed_write_leaves_the_old_file_and_no_draft(monkeypatch, tuning_file):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    tuning_file.write_text(old := '{"version": 1, "cpus": {}}')
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        tune(CASE.build().plan())
    assert list(tuning_file.parent.iterdir()) == [tuning_file] and tuning_file.read_text() == old


@pytest.mark.parametrize(
    "arguments",
    [("--filter", "nothing"), ("--filter", "("), ("--budget", 0), ("--budget", "nan")],
    ids=str,
)
def test_bad_options_are_refused_before_anything_is_written(command, tuning_file, arguments):
    status, _, errors = command("tune", *arguments)
    assert status == 2 and arguments[0].strip("-") in errors
    assert not tuning_file.exists()


def test_only_plans_can_be_tuned():
    with pytest.raises(TypeError, match=r"ukern\.plan"):
        tune([ukern.transpose])
