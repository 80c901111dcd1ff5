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
