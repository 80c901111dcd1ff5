"""Every supported variant and every operator, against NumPy, between protected pages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ukern.core import kernels
from ukern.harness import families
from ukern.harness.draws import Draw

SUPPORTED = [kernel for kernel in kernels.variants().values() if kernel.supported]


def drawing(data):
    return Draw(lambda low, high: data.draw(st.integers(low, high)))


@pytest.mark.parametrize("kernel", SUPPORTED, ids=lambda kernel: kernel.name)
@settings(max_examples=12)
@given(data=st.data())
def test_variant_matches_its_reference(kernel, data):
    d = drawing(data)
    trial = families.family(kernel.family).draw(d, kernel)
    plan = trial.plan(kernel.name)
    assert kernel.name in plan.kernels
    d.verify(trial, plan)


@pytest.mark.parametrize("family", families.defining("draw_call"))
@settings(max_examples=400)
@given(data=st.data())
def test_operator_matches_its_reference_in_any_layout(family, data):
    d = drawing(data)
    trial = families.family(family).draw_call(d)
    d.verify(trial, trial.plan(threads=d.integer(1, 3)))
