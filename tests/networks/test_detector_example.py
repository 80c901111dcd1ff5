"""examples/detect.py, on a stand-in for DETR. tests/models/test_detector.py has the real one."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import model


def test_it_prints_sure_boxes_in_the_photograph_s_pixels(tmp_path, monkeypatch, capsys):
    def build(w, x):
        nought = w("Mul", w("ReduceMean", x, keepdims=0), np.float32(0))
        logits = np.array([[[0, 20, 0], [0, 0, 20], [1, 0, 0]]], "f4")
        boxes = np.full((1, 3, 4), (0.5, 0.25, 0.2, 0.6), "f4")
        return w("Add", nought, logits, output="logits"), w("Add", nought, boxes, output="boxes")

    pytest.importorskip("PIL.Image").new("RGB", (200, 100)).save(tmp_path / "photo.png")
    (folder := tmp_path / "detr").mkdir()
    (folder / "model.onnx").write_bytes(model(build, (1, 3, 640, 640)).SerializeToString())
    (folder / "config.json").write_text(json.dumps({"id2label": {0: "dog", 1: "cat"}}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["detect.py", "photo.png"])
    runpy.run_path(Path(__file__).parents[2] / "examples/detect.py")
    assert capsys.readouterr().out.split() == ["cat", "100.0%", "80", "0", "120", "55"]
