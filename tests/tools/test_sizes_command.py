"""`ukern sizes`, on small models and few calls."""

import re

import numpy as np
import pytest

from ukern.harness.bench import peers, sizes
from ukern.harness.operators.networks import text

pytestmark = pytest.mark.host
pytest.importorskip("onnx")

from ukern.harness.operators.networks import transformers  # noqa: E402
from ukern.harness.operators.networks.writing import Writer  # noqa: E402
from ukern.networks.tensors import Port  # noqa: E402

F4 = np.dtype("f4")
SMALL = transformers.Sizes(1, 2, 2, 16, 32, 50)


@pytest.fixture(autouse=True)
def few_calls(monkeypatch, tmp_path):
    for name, value in {
        "SENTENCES": 3,
        "NEW_TOKENS": 2,
        "CHECKED": 2,
        "WIDTHS": range(5, 8),
    }.items():
        monkeypatch.setattr(sizes, name, value)
    monkeypatch.setattr(transformers, "SIZES", dict.fromkeys(text.KINDS, SMALL))
    monkeypatch.delitem(peers.NEEDS, "OpenVINO")  # it is slow to start
    monkeypatch.chdir(tmp_path)


def write(path, w, inputs):
    path.write_bytes(w.model(inputs, [Port("y", None, F4)]).SerializeToString())
    return path


def figures(*args):
    return {figure.name: figure.values for figure in sizes.model(*args)}


@pytest.mark.parametrize(
    ("subject", "rows"),
    [
        ("encoder/float32", ["mixed lengths, from cold", "5 tokens"]),
        ("decoder/float32", ["more tokens, from cold", "more tokens, again", "a prompt of 5"]),
    ],
)
def test_a_text_model_is_timed_on_its_workloads(command, subject, rows):
    status, shown, _ = command("sizes", subject, "--lengths", 5)
    assert status == 0
    for row in "load", *rows:
        assert re.search(rf"{row} +[\d.]+ .?s", shown), shown


def test_changing_calls_are_held_against_unchanged_ones(command, monkeypatch):
    monkeypatch.setattr(sizes, "KEY_COUNTS", range(3, 6))
    status, shown, _ = command("sizes", "calls")
    assert status == 0
    assert re.search(r"a new scale each call +[\d.]+ .?s +\d+\.\d\d", shown), shown


def test_errors_are_shares_of_the_range_of_the_reference(tmp_path):
    pytest.importorskip("onnxruntime")
    for name, shift in ("shifted", 0.5), ("right", 0.0):
        w = Writer()
        w("Add", w("Sign", "x"), shift, output="y")
        write(tmp_path / name, w, [Port("x", (1, 3, "h", "w"), F4)])
    found = figures("shifted", 1, (), "right")
    assert found["mean error against the reference"] == {"ukern": 0.25, "ONNX Runtime": 0.25}
    assert found["224 × 5 to 7: cycling through 3"].keys() == {"ukern", "ONNX Runtime"}


def test_other_models_are_refused_with_the_reason(command, tmp_path):
    w = Writer()
    w("Relu", "x", output="y")
    status, _, said = command("sizes", write(tmp_path / "m.onnx", w, [Port("x", ("n",), F4)]))
    assert (status, said) == (2, "ukern: the model must take input_ids or one image, not ['x']\n")


def test_tokens_are_drawn_from_the_whole_vocabulary():
    assert text.vocabulary(transformers.transformer("encoder")) == SMALL.vocabulary
