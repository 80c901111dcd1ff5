"""Builds a graph layer by layer, with seeded weights, in float or as quantize_static leaves it.

A small sample image goes through each layer as it is added. That scales the weights, so that values
neither die out nor blow up, and calibrates the 8-bit ranges.
"""

from typing import Any, NamedTuple

import numpy as np

from ukern import Quant
from ukern.core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ukern.core.views import DType
from ukern.networks.graph import Graph, Node, Port, Stored
from ukern.steps.window import Window

from ...memory import random_values
from .reference import apply

SAMPLE_SIZE = 64
CLAMPS = {"relu": (0.0, np.inf), "relu6": (0.0, 6.0)}


class Tensor(NamedTuple):
    name: str
    sample: Array
    scale: float = 0.0  # of its 8-bit form

    @property
    def channels(self) -> int:
        return int(self.sample.shape[1])


def _stored(values: Array, scales: Array, dtype: DType) -> Stored:
    scales = scales.astype(FLOAT32).reshape(-1, *[1] * (values.ndim - 1))
    return Stored(np.rint(values / scales).astype(dtype), scales, np.zeros(scales.shape, dtype))


class Sketch:
    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.rng = np.random.default_rng(0)
        self.nodes: list[Node] = []
        sample = random_values(self.rng, (1, 3, SAMPLE_SIZE, SAMPLE_SIZE), FLOAT32)
        self.input = self._calibrated("input", sample)

    def graph(self, output: Tensor, resolution: int) -> Graph:
        inputs = (Port("input", ("batch", 3, resolution, resolution), FLOAT32),)
        outputs = (Port("logits", ("batch", output.channels), FLOAT32),)
        return Graph(inputs, outputs, (output.name,), tuple(self.nodes), {})

    def _node(
        self, op: str, inputs: list[str], attrs: dict[str, Any], dtype: DType = FLOAT32
    ) -> str:
        name = f"{op.lower()}{sum(node.op == op for node in self.nodes) + 1}"
        self.nodes.append(Node(op, tuple(inputs), name, attrs, dtype, name))
        return name

    def _calibrated(self, name: str, sample: Array) -> Tensor:
        if not self.int8:
            return Tensor(name, sample)
        low, high = min(float(sample.min()), 0), max(float(sample.max()), 1e-3)
        quant = Quant((high - low) / 255, round(255 * low / (low - high)))
        stored = self._node("Quantise", [name], {"quant": quant}, UINT8)
        return Tensor(self._node("Dequantise", [stored], {"quant": quant}), sample, quant.scale)

    def _activated(self, name: str, sample: Array, activation: str) -> Tensor:
        if activation in CLAMPS:
            if not self.int8:  # else it vanishes into the range
                name = self._node("Clip", [name], {"clamp": CLAMPS[activation]})
            return self._calibrated(name, sample.clip(*CLAMPS[activation]))
        x = self._calibrated(name, sample)
        if activation == "hard_sigmoid":
            return self.operator("HardSigmoid", x, alpha=1 / 6, beta=0.5)
        return self.operator("HardSwish", x) if activation == "hard_swish" else x

    def operator(self, op: str, *inputs: Tensor, activation: str = "", **attrs: Any) -> Tensor:
        name = self._node(op, [x.name for x in inputs], attrs)
        return self._activated(name, apply(self.nodes[-1], *[x.sample for x in inputs]), activation)

    def _layer(
        self, op: str, x: Tensor, shape: tuple[int, ...], activation: str, **attrs: Any
    ) -> Tensor:
        weight = random_values(self.rng, shape, FLOAT32)
        bias = random_values(self.rng, shape[:1], FLOAT32) / 4
        sample = apply(Node(op, (), "", {**attrs, "weight": weight, "bias": None}), x.sample)
        gain = 1 / max(float(np.sqrt(np.mean(sample**2))), 1e-3)
        weight *= gain
        attrs |= {"weight": weight, "bias": bias}
        if self.int8:
            scales = (np.abs(weight).reshape(len(weight), -1).max(1) / 127).astype(FLOAT32)
            attrs["weight"] = _stored(weight, scales, INT8)
            attrs["bias"] = _stored(bias, scales * np.float32(x.scale), INT32)
        sample = sample * gain + bias.reshape(-1, *[1] * (sample.ndim - 2))
        return self._activated(self._node(op, [x.name], attrs), sample, activation)

    def conv(
        self,
        x: Tensor,
        channels: int,
        size: int,
        stride: int,
        activation: str = "",
        groups: int = 1,
    ) -> Tensor:
        shape = channels, x.channels // groups, size, size
        return self._layer(
            "Conv", x, shape, activation, groups=groups, geometry=square(size, stride)
        )

    def depthwise(self, x: Tensor, size: int, stride: int, activation: str) -> Tensor:
        return self.conv(x, x.channels, size, stride, activation, x.channels)

    def mean(self, x: Tensor) -> Tensor:
        name = self._node("Mean", [x.name], {"keepdims": True})
        return self._calibrated(name, x.sample.mean((2, 3), keepdims=True))

    def classifier(self, x: Tensor, classes: int = 1000) -> Tensor:
        flat = self._calibrated(self._node("Flatten", [x.name], {"axis": 1}), x.sample[:, :, 0, 0])
        return self._layer("Dense", flat, (classes, x.channels), "", matrix=True)


def square(size: int, stride: int) -> Window:
    """Padded as PyTorch's models are."""
    pad = size // 2
    return Window((size, size), (stride, stride), padding=(pad, pad, pad, pad))
