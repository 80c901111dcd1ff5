"""Kernels whose last vector overlaps the one before, at every length that it may have."""

import numpy as np
import pytest

import ukern
from ukern.core.target import host
from ukern.harness.families import gather
from ukern.harness.memory import random_array


def variants(family, type):
    return [kernel.name for kernel in host().usable(family, type)]


@pytest.mark.parametrize("kernel", variants("dot", "f32"))
def test_a_dot_product_counts_an_infinity_once_wherever_it_is(kernel):
    for depth in range(2, 36):
        spiked = np.where(np.eye(depth), np.inf, 1).astype("f4")
        for a, b in (spiked, np.ones_like(spiked)), (np.ones_like(spiked), spiked):
            assert (ukern.plan(ukern.matmul, a, b.T, kernel=kernel)() == np.inf).all()


@pytest.mark.parametrize(
    ("kernel", "types"),
    [(name, ("u1", "u1")) for name in variants("gather", "x8")]
    + [(name, ("f2", "f4")) for name in variants("gather", "f16")],
)
def test_a_gather_moves_rows_of_every_width(kernel, types):
    for width in range(1, 131):
        table, out = (random_array((3, width), dtype) for dtype in types)
        trial = gather.trial(table, np.array([2, 0, 1]), 0, out)
        trial.check(trial.plan(kernel))
