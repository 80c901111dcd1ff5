"""An ONNX model in plain Python, so that the built-in networks need no onnx package."""

from typing import Any, NamedTuple

from ukern.core.arrays import Array
from ukern.networks.tensors import Port


class Step(NamedTuple):
    op: str  # without its domain
    inputs: tuple[str, ...]  # "" where one is left out
    outputs: tuple[str, ...]
    attrs: dict[str, Any]


class Description(NamedTuple):
    opset: int
    steps: list[Step]
    constants: dict[str, Array]
    inputs: list[Port]
    outputs: list[str]
