import gc
import weakref

import numpy as np
import pytest
from calls import every_call
from numpy.testing import assert_array_equal

import ukern
from ukern import calls
from ukern.core import kernels


@every_call
@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, np.flip])
def test_a_plan_runs_on_the_present_contents(call, layout):
    x = layout(call.matrix(20, 30))
    plan = call.plan(x)
    first = plan()
    x[...] = 7 - x
    assert plan() is first
    assert_array_equal(first, call.expected(x))


@every_call
def test_a_repeated_call_sees_new_contents_and_returns_a_new_array(call):
    x = call.matrix(20, 30)
    first, expected = call(x), call.expected(x.copy())
    x[...] = 7 - x
    assert_array_equal(call(x), call.expected(x))
    assert_array_equal(first, expected)


@every_call
def test_planning_writes_nothing(call):
    x = call.matrix(20, 30)
    out = np.full_like(call(x), 99)
    plan = call.plan(x, out=out)
    assert (out == 99).all()
    assert plan() is out


@every_call
def test_a_plan_keeps_its_arrays_alive_and_then_lets_them_go(call):
    x = call.matrix(200, 300)
    out, expected = np.empty_like(call(x)), call.expected(x.copy())
    plan, held = call.plan(x, out=out), [weakref.ref(x), weakref.ref(out)]
    del x, out
    gc.collect(0)
    assert all(reference() is not None for reference in held)
    assert_array_equal(plan(), expected)
    del plan
    assert all(reference() is None for reference in held)


@every_call
def test_a_plan_names_its_variants_and_times_its_phases(call):
    plan = call.plan(call.matrix(200, 300))
    assert plan.kernels and all(kernels.variants()[name].supported for name in plan.kernels)
    assert sum(plan.profile().values()) > 0


def test_the_cache_of_programs_is_bounded():
    for length in range(2 * calls.MAX_CACHED_PROGRAMS):
        ukern.transpose(np.zeros(length, np.uint8))
    assert 0 < len(calls.PROGRAMS) <= calls.MAX_CACHED_PROGRAMS


@every_call
def test_a_plan_refuses_an_out_that_has_become_read_only(call):
    x = call.matrix(20, 30)
    out = np.full_like(call(x), 99)
    plan = call.plan(x, out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        plan()
    assert (out == 99).all()
    out.flags.writeable = True
    assert_array_equal(plan(), call.expected(x))


@pytest.mark.parametrize("bias", [np.zeros(3, "i4"), np.zeros((4, 6), ">i4")[::2, ::-2], [0, 0, 0]])
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_a_plan_checks_its_bias_on_every_call(bias, value):
    a, b = np.full((2, 4), 255, "u1"), np.full((4, 3), 127, "i1")
    bias[-1] = 1
    plan = ukern.plan(ukern.qmatmul, a, b, bias=bias)
    assert plan()[-1, -1] == 4 * 255 * 127 + 1
    bias[-1] = value
    for run in (plan, lambda: ukern.qmatmul(a, b, bias=bias)):
        with pytest.raises(ValueError, match=f"bias reaches {abs(value)}"):
            run()
    bias[-1] = 7
    assert plan()[-1, -1] == 4 * 255 * 127 + 7


@pytest.mark.parametrize("length", [2, 500])
def test_a_plan_follows_a_list(length):
    rows = [[1.0] * length, [2.0] * length]
    plan = ukern.plan(ukern.transpose, rows)
    rows[1][0] = 5.0
    assert plan()[0].tolist() == [1, 5]
    rows.append(rows[0])
    with pytest.raises(ValueError, match="plan again"):
        plan()


def test_a_plan_follows_arrays_that_it_had_to_copy():
    rows = np.zeros(3), np.ones(3)
    plan = ukern.plan(ukern.transpose, rows)
    rows[0][0] = 4
    assert plan()[0].tolist() == [4, 1]


def test_a_plan_refuses_a_changed_setting_or_layout():
    x, clamp = np.ones((4, 4), "f4"), [0, 2]
    plan = ukern.plan(ukern.matmul, x, x, clamp=clamp)
    assert plan().max() == 2
    clamp[1] = 3
    with pytest.raises(ValueError, match="plan again"):
        plan()
    clamp[1] = 2
    x.resize((2, 2), refcheck=False)
    for run in (plan, plan.profile):
        with pytest.raises(ValueError, match="plan again"):
            run()
