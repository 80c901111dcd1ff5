"""Every supported variant and every operator, against NumPy, between protected pages."""

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from ukern.core import kernels
from ukern.harness import families
from ukern.harness.draws import Draw
from ukern.harness.fuzzer.checks import check_operator, check_variant

SUPPORTED = [name for name, kernel in kernels.variants().items() if kernel.supported]
EFFORT = settings().max_examples / 100
# Hypothesis's own choices shrink, but a few of them are much alike; a drawn seed spreads them out.
SPREAD, SHRINKING = st.randoms(use_true_random=True), st.randoms()


@pytest.mark.parametrize("name", SUPPORTED)
@settings(max_examples=round(12 * EFFORT))
@given(random=SPREAD)
def test_variant_matches_its_reference(name, random):
    check_variant(name, Draw(random.randint), note)


@pytest.mark.parametrize("family", families.defining("draw_call"))
@pytest.mark.parametrize("randoms", [SPREAD, SHRINKING], ids=["spread", "shrinking"])
def test_operator_matches_its_reference_in_any_layout(family, randoms):
    @settings(max_examples=round((200 if randoms is SPREAD else 50) * EFFORT))
    @given(randoms)
    def matches(random):
        check_operator(family, Draw(random.randint), note)

    matches()


@pytest.mark.host
@pytest.mark.parametrize("family", sorted({kernels.named(name).family for name in SUPPORTED}))
def test_every_variant_can_serve_the_cases_that_it_is_timed_on(family):
    trials = {}
    for kernel in filter(lambda kernel: kernel.supported, kernels.family(family)):
        for case in families.family(family).cases(kernel):
            if (key := (kernel.type, case.name)) not in trials:
                trials[key] = case.build()
            assert kernel.name in trials[key].plan(kernel.name).kernels
