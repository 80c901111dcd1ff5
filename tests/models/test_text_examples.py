"""examples/search.py and generate.py, on MiniLM's and SmolLM2's own weights."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from pretrained import CACHE

from ukern.harness.bench.peers.runtimes import LOADERS
from ukern.harness.operators.networks import text

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        CACHE.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(CACHE)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(EXAMPLES / name), capsys.readouterr().out

    return run


def test_search_finds_a_line_that_shares_no_word_with_the_query(example, tmp_path):
    lines = "Interest rates rose again.", "", "The kitten sleeps on the sofa.", "Boil the pasta."
    (tmp_path / "lines").write_text("\n".join(lines))
    made, printed = example("search.py", tmp_path / "lines", "a cat taking a nap")
    assert printed.splitlines()[0].endswith(lines[2]) and len(printed.splitlines()) == 3
    peer = LOADERS["ONNX Runtime"](made["hf_hub_download"](made["NAME"], "onnx/model.onnx"), 1, {})
    ids = np.array([made["tokenizer"].encode(lines[2]).ids])
    mean = peer(text.feeds(made["model"].inputs, ids))["last_hidden_state"][0].mean(0)
    np.testing.assert_allclose(made["embedding"](lines[2]), mean / np.linalg.norm(mean), atol=1e-5)


@pytest.mark.filterwarnings("ignore")  # the exporter's
def test_generation_answers_and_follows_onnx_runtime_through_the_cache(example):
    made, printed = example("generate.py", "Name the capital of France, and nothing else.")
    assert "Paris" in printed
    model, ids = made["model"], np.array([made["tokenizer"].encode("One two three " * 7).ids])
    runs = model.run, LOADERS["ONNX Runtime"]("smollm/model.onnx", 1, {})
    for ours, theirs in zip(
        *[text.generate(run, model.inputs, ids, 5) for run in runs], strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.ptp(theirs))
