import subprocess
import sys
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ukern
from ukern.core.arrays import FLOAT32, Array

from ...operators.gelu import GeluTrial
from ...operators.network import NetworkTrial
from ...trial import Mismatch
from . import PeerCall, ncnn_network
from .libraries import onnx_runtime, onnx_session, openvino, openvino_request, torch_on
from .runtimes import with_sizes

OPENVINO_TYPES = {"float32": "f32", "bfloat16": "bf16"}


def _inputs(trial: NetworkTrial) -> dict[str, Array]:
    model: Any = trial.operator
    return {port.name: x for port, x in zip(model.inputs, trial.args, strict=True)}


def _fixed(trial: NetworkTrial) -> bytes:
    return with_sizes(trial.onnx(), {name: x.shape for name, x in _inputs(trial).items()})


def _onnx_runtime(trial: NetworkTrial, threads: int) -> PeerCall | None:
    if trial.method.precision != "float32":
        return None
    model: Any = trial.operator
    inputs = _inputs(trial)
    return onnx_runtime(trial, _fixed(trial), inputs, model.run(inputs), threads)


def _openvino(trial: NetworkTrial, threads: int) -> PeerCall | None:
    precision = OPENVINO_TYPES[trial.method.precision]
    return openvino(trial, _fixed(trial), _inputs(trial), threads, precision)


def _torch(trial: NetworkTrial, threads: int) -> PeerCall | None:
    """It reads no ONNX file, so it runs only what is one of its functions."""
    if not isinstance(trial, GeluTrial):
        return None
    torch = torch_on(threads)
    x = torch.from_numpy(trial.args[0])
    return partial(torch.nn.functional.gelu, x, approximate=trial.approximate)


@lru_cache(maxsize=1)
def _converted(model: bytes) -> TemporaryDirectory[str] | None:
    """A folder with pnnx's files. Its program is run directly, as its package imports PyTorch."""
    package: Any = find_spec("pnnx")
    folder = TemporaryDirectory()
    Path(folder.name, "model.onnx").write_bytes(model)
    command = [str(Path(package.origin).with_name("pnnx")), "model.onnx", "fp16=0"]
    if subprocess.run(command, cwd=folder.name, capture_output=True, check=False).returncode:
        folder.cleanup()
        return None
    return folder


def _ncnn(trial: NetworkTrial, threads: int) -> PeerCall | None:
    in_floats = trial.work.arithmetic == "f32" and trial.method.precision == "float32"
    if not in_floats or any(x.dtype != FLOAT32 or x.shape[:1] != (1,) for x in trial.args):
        return None
    if not (folder := _converted(_fixed(trial))):
        return None
    stem, shapes = f"{folder.name}/model.ncnn", [y.shape for y in trial.plan().outputs]
    given = ("x".join(map(str, x.shape)) for x in trial.args)
    probe = [sys.executable, "-P", ncnn_network.__file__, stem, str(len(shapes)), *given]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        return None
    results = ncnn_network.runner(stem, trial.args, len(shapes), threads)

    def run() -> list[Array]:
        return [y.reshape(shape) for y, shape in zip(results(), shapes, strict=True)]

    try:
        trial.check(run)
    except (Mismatch, ValueError, RuntimeError):  # the conversion changed the model's meaning
        return None
    return run


def _start_ukern(trial: NetworkTrial, path: str, threads: int) -> None:
    algorithm, precision = trial.method
    ukern.load(path, threads=threads, algorithm=algorithm, precision=precision)(*trial.args)


def _start_onnx_runtime(trial: NetworkTrial, path: str, threads: int) -> None:
    onnx_session(path, threads).run(None, _inputs(trial))


def _start_openvino(trial: NetworkTrial, path: str, threads: int) -> None:
    openvino_request(path, threads, OPENVINO_TYPES[trial.method.precision]).infer(_inputs(trial))


PEERS = {"ONNX Runtime": _onnx_runtime, "OpenVINO": _openvino, "ncnn": _ncnn, "PyTorch": _torch}
# From an ONNX file to its first result. ncnn reads only what pnnx has converted beforehand.
STARTERS = {"ukern": _start_ukern, "ONNX Runtime": _start_onnx_runtime, "OpenVINO": _start_openvino}
