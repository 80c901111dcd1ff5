"""What random trials meet too seldom, for every variant."""

import numpy as np
import pytest

import ukern
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.harness.families import gather, qadd
from ukern.harness.memory import random_array

RNG = np.random.default_rng(0)


def variants(*kind):
    names = [k.name for k in host().usable(*kind)]
    if not names and host().vector_bytes < 16:
        return pytest.mark.skip(reason="only vector ISAs have such kernels")
    return pytest.mark.parametrize("kernel", names)


def small_integers(*shapes):
    """As floats, whose sums are exact in any order."""
    return [RNG.integers(-3, 4, shape).astype("f4") for shape in shapes]


@variants("gemm", "f32")
def test_each_tile_goes_on_from_its_own_sums_of_earlier_blocks(kernel):
    a, b = small_integers((50, 3000), (3000, 64))
    assert (ukern.plan(ukern.matmul, a, b, kernel=kernel)() == a @ b).all()


@variants("finish", "u8", "fixed")
def test_a_fixed_point_multiplier_rounds_ties_up(kernel):
    a, b = np.arange(-50, 50, dtype="i1")[:, None], np.ones((1, 40), "i1")
    half = ukern.FixedPoint(2**30, 0, 0)
    assert (ukern.plan(ukern.qmatmul, a, b, 0, 0, half, kernel=kernel)() == (a + 1) // 2).all()


@variants("dot", "f32")
def test_a_dot_product_counts_an_infinity_once_wherever_its_last_vector_overlaps(kernel):
    for depth in range(2, 36):
        spiked = np.where(np.eye(depth), np.inf, 1).astype("f4")
        for a, b in (spiked, np.ones_like(spiked)), (np.ones_like(spiked), spiked):
            assert (ukern.plan(ukern.matmul, a, b.T, kernel=kernel)() == np.inf).all()


@variants("dot", "f32")
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_a_dot_product_reads_a_far_operand_in_its_own_way(kernel, rows):
    a, b, bias = small_integers((rows, 75), (43, 75), 43)
    near = ukern.plan(ukern.matmul, a, b.T, bias=bias, kernel=kernel)
    (key,) = (d.key for d in near.program.decisions if d.knob == "spreads")
    far = ukern.Plan(near.request, Chooser({key: {"spreads": 1}}, near.forced))
    assert far.program.steps[0].job.fields["parts"][0]["b_panel"] == 1
    assert (far() == a @ b.T + bias).all()


@variants("axpy", "f32")
@pytest.mark.parametrize("bias", [(1100,), (3, 1), (3, 1100)])
def test_rows_take_turns_on_long_rows_of_the_right_side(kernel, bias):
    a, b, bias = small_integers((3, 29), (29, 1100), bias)
    plan = ukern.plan(ukern.matmul, a, b, bias=bias, clamp=(-9, 20), kernel=kernel)
    assert (plan() == (a @ b + bias).clip(-9, 20)).all()


@variants("depthwise", "f32", "3x3s1")
@pytest.mark.parametrize("channels", [104, 200])
def test_every_block_of_channels_has_its_own_filters(kernel, channels):
    x, weight, bias = small_integers((1, 3, 16, channels), (channels, 1, 3, 3), channels)
    conv = ukern.Conv2d(weight, bias, groups=channels, layout="NHWC")
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    assert (
        ukern.plan(conv, x, kernel=kernel)() == (windows * weight[:, 0]).sum((4, 5)) + bias
    ).all()


def check_every_width(kernel, *types):
    for width in range(1, 131):
        table, out = (random_array((3, width), dtype) for dtype in types)
        trial = gather.trial(table, np.array([2, 0, 1]), 0, out)
        trial.check(trial.plan(kernel))


@variants("gather", "x8")
def test_a_gather_moves_rows_of_every_width(kernel):
    check_every_width(kernel, "u1", "u1")


@variants("gather", "f16")
def test_a_gather_widens_rows_of_every_width(kernel):
    check_every_width(kernel, "f2", "f4")


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("repeated", [(1, 1), (5, 1)])
@pytest.mark.parametrize("order", [1, -1])
def test_an_operand_that_repeats_along_long_rows_is_added_by_a_table(dtype, repeated, order):
    rows = random_array((5, 3001), dtype)[:, 1:]
    a, b = (rows, random_array(repeated, dtype, 1))[::order]
    quants = tuple(ukern.Quant(scale, 9) for scale in qadd.ROUND)
    expected = qadd.model(a, b, quants, (3, 120))
    plan = ukern.plan(ukern.qadd, a, b, *quants, clamp=(3, 120), out=rows, threads=2)
    assert any("lookup" in name for name in plan.kernels)
    assert (plan() == expected).all()


@variants("qadd", "u8", "fixed")
@pytest.mark.parametrize("clamp", [(0, 254), (1, 255)])
def test_a_clamp_of_one_step_is_applied(kernel, clamp):
    x, one = np.arange(256, dtype="u1"), ukern.Quant(1)
    plan = ukern.plan(ukern.qadd, x, x, one, one, one, clamp=clamp, kernel=kernel)
    assert (plan() == (2 * x.astype(int)).clip(*clamp)).all()
