"""The built-in encoder and decoder, and decoders with a key/value cache."""

import numpy as np
import pytest

import ukern
from ukern.harness.operators import network
from ukern.harness.operators.networks import text

pytest.importorskip("onnx")

from ukern.harness.operators.networks import transformers

SMALL = {
    "encoder": transformers.Sizes(2, 2, 2, 16, 64, 50),
    "decoder": transformers.Sizes(2, 4, 2, 16, 96, 50),
}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(transformers, "SIZES", SMALL)


@pytest.mark.parametrize("storage", text.STORAGES)
@pytest.mark.parametrize(("kind", "past"), [("encoder", 0), ("decoder", 0), ("decoder", 9)])
def test_a_text_network_matches_the_reference(kind, storage, past):
    trial = network.timed_text(kind, storage, 7, past, batch=2)
    trial.check(trial.plan(threads=2))


def test_steps_from_an_empty_cache_give_what_one_long_prompt_does():
    model = ukern.load(transformers.transformer("decoder"))
    ids = np.random.default_rng(0).integers(0, 50, (2, 12))
    steps = np.concatenate(list(text.generate(model.run, model.inputs, ids, 5)), 1)
    whole = model.run(text.feeds(model.inputs, ids))["logits"]
    np.testing.assert_allclose(steps, whole, atol=1e-4)
