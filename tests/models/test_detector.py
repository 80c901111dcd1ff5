"""examples/detect.py, on DETR's own weights."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from pretrained import CACHE, onnx_runtime, photograph_path, timm


def test_it_finds_the_cup_and_the_spoon(monkeypatch, capsys):
    timm()
    transformers = pytest.importorskip("transformers")

    # transformers takes timm to be missing where torchvision is.
    monkeypatch.setattr(transformers.utils, "is_timm_available", lambda: True)
    monkeypatch.setitem(
        transformers.utils.import_utils.BACKENDS_MAPPING, "timm", (lambda: True, "")
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(CACHE)
    monkeypatch.setattr(sys, "argv", ["detect.py", str(photograph_path("coffee.png"))])
    made = runpy.run_path(Path(__file__).parents[2] / "examples/detect.py")
    printed = capsys.readouterr().out
    assert {"cup", "spoon"} <= set(printed.split()), printed
    x = made["pixels"].transpose(2, 0, 1)[None].astype("f4")
    expected = onnx_runtime(Path("detr/model.onnx"), x)
    np.testing.assert_allclose(made["boxes"], expected["boxes"], atol=1e-3)
