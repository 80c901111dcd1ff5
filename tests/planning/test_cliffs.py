"""Awkward sizes stay on the path that their neighbours take. `ukern bench --sweep` times them."""

import numpy as np
import pytest
from calls import every_call

import ukern
from ukern.core import cpu, kernels
from ukern.core.target import host

WIDEST = max(isa.vector_bytes for isa in cpu.isas().values() if isa.usable)


def vector_bytes(plan):
    return {cpu.isas()[kernels.named(name).isa].vector_bytes for name in plan.kernels}


@every_call
def test_sizes_around_a_power_of_two_take_the_widest_vectors_and_the_same_steps(call):
    plans = [call.plan(call.matrix(side, side), threads=1) for side in (1023, 1024, 1025)]
    assert all(WIDEST in vector_bytes(plan) for plan in plans)
    assert all(min(vector_bytes(plan)) >= min(WIDEST, 16) for plan in plans)
    assert len({tuple(step.driver for step in plan.program.steps) for plan in plans}) == 1


@every_call
def test_a_tiny_job_takes_one_thread(call):
    assert call.plan(call.matrix(10, 10)).program.threads == 1


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("each", [2, 3, 4, 8, 12])
def test_narrow_groups_are_read_in_place_by_their_own_kernel(each, stride):
    weight = np.ones((32 * each, each, 3, 3), "f4")
    conv = ukern.Conv2d(weight, groups=32, stride=stride, padding=1, layout="NHWC")
    plan = ukern.plan(conv, np.ones((1, 28, 28, 32 * each), "f4"))
    assert {kernels.named(name).family for name in plan.kernels} == {"grouped"}
    assert plan.workspace_bytes == 0


@pytest.mark.parametrize("side", [2, 5, 7])
def test_groups_of_eight_share_a_vector_where_a_product_would_idle_half_of_it(side):
    conv = ukern.Conv2d(np.ones((64, 8, side, side), "f4"), groups=8, layout="NHWC")
    plan = ukern.plan(conv, np.ones((1, 28, 28, 64), "f4"))
    idles = WIDEST == 64 and not host().costs.splits_vectors
    assert ({kernels.named(name).family for name in plan.kernels} == {"grouped"}) == idles
    assert (plan() == 8 * side * side).all()


@pytest.mark.parametrize("side", [3, 4, 5])
def test_a_depthwise_filter_of_any_size_takes_a_vector_depthwise_kernel(side):
    conv = ukern.Conv2d(np.ones((64, 1, side, side), "f4"), groups=64, padding=1, layout="NHWC")
    plan = ukern.plan(conv, np.ones((1, 28, 28, 64), "f4"))
    assert {kernels.named(name).family for name in plan.kernels} == {"depthwise"}
    assert vector_bytes(plan) == {WIDEST}
