from typing import Any

from ukern.core.arrays import Array

from ...operators.network import NetworkTrial
from . import PeerCall
from .libraries import onnx_runtime, openvino


def _fixed(trial: NetworkTrial) -> tuple[bytes, dict[str, Array]]:
    """The model with its inputs' sizes written in, which lets a peer optimise most; and the inputs."""
    model: Any = trial.operator
    proto, inputs = trial.onnx(), {p.name: x for p, x in zip(model.inputs, trial.args, strict=True)}
    for value in proto.graph.input:
        if value.name in inputs:
            sizes = value.type.tensor_type.shape.dim
            for size, n in zip(sizes, inputs[value.name].shape, strict=True):
                size.dim_value = n
    return proto.SerializeToString(), inputs


def _onnx_runtime(trial: NetworkTrial, threads: int) -> PeerCall:
    model: Any = trial.operator
    proto, inputs = _fixed(trial)
    return onnx_runtime(trial, proto, inputs, model.run(inputs), threads)


def _openvino(trial: NetworkTrial, threads: int) -> PeerCall | None:
    return openvino(trial, *_fixed(trial), threads)


PEERS = {"ONNX Runtime": _onnx_runtime, "OpenVINO": _openvino}
