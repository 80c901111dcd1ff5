"""What random trials meet too seldom, for every variant."""

import numpy as np
import pytest

import ukern
from ukern.core.target import host

RNG = np.random.default_rng(0)


def variants(*kind):
    return pytest.mark.parametrize("kernel", [k.name for k in host().usable(*kind) if k.default])


@variants("gemm", "f32")
def test_each_tile_goes_on_from_its_own_sums_of_earlier_blocks(kernel):
    a, b = (RNG.integers(-3, 4, shape).astype("f4") for shape in ((50, 3000), (3000, 64)))
    assert (ukern.plan(ukern.matmul, a, b, kernel=kernel)() == a @ b).all()


@variants("finish", "u8", "fixed")
def test_a_fixed_point_multiplier_rounds_ties_up(kernel):
    a, b = np.arange(-50, 50, dtype="i1")[:, None], np.ones((1, 40), "i1")
    half = ukern.FixedPoint(2**30, 0, 0)
    assert (ukern.plan(ukern.qmatmul, a, b, 0, 0, half, kernel=kernel)() == (a + 1) // 2).all()
