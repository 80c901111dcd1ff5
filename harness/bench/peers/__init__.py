"""Other libraries doing the same work, each set up at its best.

A module is named for the ukern operator that it rivals. Its PEERS maps a library's name to a function
`(trial, threads)`, which returns the call to time, or None if the library cannot do that trial.
The call writes into the trial's `out` where the library can, unless the trial asks for a new result.
"""

import importlib
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from ...trial import Trial

PeerCall = Callable[[], Any]
# By the name in PEERS: the modules that a peer needs.
NEEDS = {
    "NumPy": ("numpy",),
    "OpenCV": ("cv2",),
    "PyTorch": ("torch",),
    "ONNX Runtime": ("onnx", "onnxruntime"),
    "OpenVINO": ("onnx", "openvino"),
    "ncnn": ("onnx", "ncnn", "pnnx"),
}
# It works in a layout of its own, so it is shown beside the peers and is never the best of them.
NO_REORDERS = "ONNX Runtime, no reorders"


def installed() -> list[str]:
    return [name for name, modules in NEEDS.items() if all(map(find_spec, modules))]


def library(peer: str) -> str:
    """A comma in a peer's name starts a note on how it is set up."""
    return peer.partition(",")[0]


def peers(trial: Trial, threads: int) -> dict[str, PeerCall]:
    """The installed libraries' calls for a trial."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    operator = getattr(trial.operator, "__name__", type(trial.operator).__name__).lower()
    if not find_spec(f"{__name__}.{operator}"):
        return {}
    known = importlib.import_module(f"{__name__}.{operator}").PEERS
    present = installed()
    runs = {name: known[name](trial, threads) for name in known if library(name) in present}
    return {name: run for name, run in runs.items() if run}
