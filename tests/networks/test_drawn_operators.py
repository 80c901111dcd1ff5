"""Random graphs that dwell on one module of the fuzzer's draws."""

import pytest
from hypothesis import settings

from ukern.harness.draws import Draw
from ukern.harness.operators.network import draw_call
from ukern.harness.operators.networks.draws import topics


@pytest.mark.parametrize("topic", topics())
def test_graphs_match_their_reference(topic):
    for seed in range(settings().max_examples // 2):
        d = Draw.seeded(seed)
        try:
            trial = draw_call(d, topic)
            d.verify(trial, trial.plan())
        except Exception as error:
            error.add_note(f"drawn by draw_model(d, {topic!r}) in draw_call(Draw.seeded({seed}))")
            raise
