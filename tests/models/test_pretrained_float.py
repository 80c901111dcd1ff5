import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pretrained import LARGER, MODELS, exported, onnx_runtime, photograph_path, photographs

import ukern
from ukern.core.methods import ALGORITHMS

CATS = range(281, 286)  # among ImageNet's classes


@pytest.mark.parametrize(
    ("name", "dynamo", "algorithm"),
    [*product(MODELS, (False, True), ["auto"]), *product(LARGER, [False], ALGORITHMS)],
)
def test_logits_match_onnx_runtime(name, dynamo, algorithm):
    path, x = exported(name, dynamo), photographs()
    model, expected = ukern.load(path, algorithm=algorithm), onnx_runtime(path, x)["logits"]
    for logits in model(x), np.concatenate([model(image[None]) for image in x]):
        assert (np.abs(logits - expected).max(1) <= 1e-4 * np.ptp(expected, axis=1)).all()


@pytest.mark.parametrize("name", MODELS | LARGER)
def test_bfloat16_keeps_the_best_class_among_the_best_five(name):
    path, x = exported(name), photographs()
    logits, expected = ukern.load(path, precision="bfloat16")(x), ukern.load(path)(x)
    assert (logits.argsort(1)[:, -5:] == expected.argmax(1)[:, None]).any(1).all()
    assert (np.abs(logits - expected).mean(1) <= 0.03 * np.ptp(expected, axis=1)).all()


@pytest.mark.parametrize("name", MODELS | LARGER)
def test_the_bits_do_not_depend_on_the_threads(name):
    model = ukern.load(exported(name))
    for x in photographs()[:1], photographs()[:4]:
        assert len({model(x, threads=threads).tobytes() for threads in (1, 2, 3)}) == 1


@pytest.mark.parametrize("name", MODELS)
def test_weights_are_held_once_and_a_call_needs_4_mb(name):
    model = ukern.load(exported(name))
    assert model.nbytes < 1.1 * exported(name).stat().st_size
    assert ukern.plan(model, photographs()[:1], threads=2).workspace_bytes <= 4e6


def test_the_example_sees_the_cat():
    script = Path(__file__).parents[2] / "examples" / "classify.py"
    command = [sys.executable, script, exported("v3l"), photograph_path("chelsea.png")]
    assert int(subprocess.check_output(command).split()[1]) in CATS
