"""Builds a network layer by layer, with seeded weights, in float or as quantize_static leaves it.

A small sample image goes through each layer as it is added. That scales the weights, so that values
neither die out nor blow up, and calibrates the 8-bit ranges.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ukern.core.arrays import FLOAT32, INT8, INT32, Array
from ukern.core.views import DType
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.graph import Graph
from ukern.networks.operators.base import read_operation
from ukern.networks.scope import Operation, Scope
from ukern.networks.tensors import Port

from ...memory import random_values
from .description import Description, Step
from .formulas import apply

OPSET, SAMPLE_SIZE = 17, 64
CLAMPS: dict[str, Any] = {"relu": ["Relu"], "relu6": ["Clip", np.float32(0), np.float32(6)]}


class Tensor(NamedTuple):
    name: str
    sample: Array
    scale: float = 0.0  # of its 8-bit form

    @property
    def channels(self) -> int:
        return int(self.sample.shape[1])


class Sketch:
    def __init__(self, int8: bool, sample_size: int = SAMPLE_SIZE) -> None:
        self.int8 = int8
        self.rng = np.random.default_rng(0)
        self.steps: list[Step] = []
        self.constants: dict[str, Array] = {}
        self.counts: Counter[str] = Counter()
        sample = random_values(self.rng, (1, 3, sample_size, sample_size), FLOAT32)
        self.input = self._calibrated("input", sample)

    def description(self, output: Tensor, resolution: int) -> Description:
        steps = [*self.steps, Step("Identity", (output.name,), ("logits",), {})]
        inputs = [Port("input", ("batch", 3, resolution, resolution), FLOAT32)]
        return Description(OPSET, steps, self.constants, inputs, ["logits"])

    def _node(self, op: str, *inputs: Any, **attrs: Any) -> str:
        """An input is a name, or else a constant's value."""
        self.counts[op] += 1
        name = f"{op.lower()}{self.counts[op]}"
        names = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(inputs)]
        given = zip(names, inputs, strict=True)
        self.constants |= {n: np.asarray(x) for n, x in given if n is not x}
        self.steps.append(Step(op, tuple(names), (name,), attrs))
        return name

    def _calibrated(self, name: str, sample: Array) -> Tensor:
        if not self.int8:
            return Tensor(name, sample)
        low, high = min(float(sample.min()), 0), max(float(sample.max()), 1e-3)
        quant = np.float32((high - low) / 255), np.uint8(round(255 * low / (low - high)))
        stored = self._node("QuantizeLinear", name, *quant)
        return Tensor(self._node("DequantizeLinear", stored, *quant), sample, float(quant[0]))

    def _activated(self, name: str, sample: Array, activation: str) -> Tensor:
        if activation in CLAMPS:
            op, *bounds = CLAMPS[activation]
            if not self.int8:  # in 8 bits it vanishes into the range
                name = self._node(op, name, *bounds)
            return self._calibrated(name, _sample(op, {}, sample, *bounds))
        x = self._calibrated(name, sample)
        if activation == "hard_sigmoid":
            return self.operator("HardSigmoid", x, alpha=float(np.float32(1 / 6)), beta=0.5)
        if activation == "sigmoid":
            return self.operator("Sigmoid", x)
        if activation == "silu":
            return self.operator("Mul", x, self.operator("Sigmoid", x))
        return self.operator("HardSwish", x) if activation == "hard_swish" else x

    def operator(self, op: str, *inputs: Tensor, activation: str = "", **attrs: Any) -> Tensor:
        name = self._node(op, *[x.name for x in inputs], **attrs)
        return self._activated(name, _sample(op, attrs, *[x.sample for x in inputs]), activation)

    def _quantised(self, values: Array, scales: Array, dtype: DType) -> str:
        stored = np.rint(values / scales.reshape(-1, *[1] * (values.ndim - 1))).astype(dtype)
        return self._node("DequantizeLinear", stored, scales, np.zeros(len(scales), dtype), axis=0)

    def _layer(
        self, op: str, x: Tensor, shape: tuple[int, ...], activation: str, **attrs: Any
    ) -> Tensor:
        weight = random_values(self.rng, shape, FLOAT32)
        bias = random_values(self.rng, shape[:1], FLOAT32) / 4
        sample = _sample(op, attrs, x.sample, weight)
        gain = 1 / max(float(np.sqrt(np.mean(sample**2))), 1e-3)
        weight *= gain
        constants: Any = weight, bias
        if self.int8:
            scales = (np.abs(weight).reshape(len(weight), -1).max(1) / 127).astype(FLOAT32)
            units = scales * np.float32(x.scale)
            constants = self._quantised(weight, scales, INT8), self._quantised(bias, units, INT32)
        sample = sample * gain + bias.reshape(-1, *[1] * (sample.ndim - 2))
        return self._activated(self._node(op, x.name, *constants, **attrs), sample, activation)

    def conv(
        self, x: Tensor, outputs: int, size: int, stride: int, activation: str = "", groups: int = 1
    ) -> Tensor:
        shape = outputs, x.channels // groups, size, size
        return self._layer("Conv", x, shape, activation, group=groups, **square(size, stride))

    def depthwise(self, x: Tensor, size: int, stride: int, activation: str) -> Tensor:
        return self.conv(x, x.channels, size, stride, activation, x.channels)

    def mean(self, x: Tensor) -> Tensor:
        return self.operator("GlobalAveragePool", x)

    def classifier(self, x: Tensor, classes: int = 1000) -> Tensor:
        return self._layer("Gemm", self.operator("Flatten", x), (classes, x.channels), "", transB=1)


def _sample(op: str, attrs: dict[str, Any], *inputs: Any) -> Array:
    return apply(Step(op, (), (), attrs), OPSET, *inputs)[0]


def square(size: int, stride: int) -> dict[str, Any]:
    """A window's attributes, padded as PyTorch's models are."""
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}


def as_graph(model: Description) -> Graph:
    """As the library would read it from a file."""
    s = Scope(Budget(DEFAULT_MAX_BYTES), lambda code: FLOAT32)  # no step names a type
    s.constants.update(model.constants.items())
    s.types.update({port.name: port.dtype for port in model.inputs})
    for op, inputs, outputs, attrs in model.steps:
        o = Operation(op, inputs, outputs, dict(attrs), outputs[0], model.opset)
        s.alias(outputs[0], *read_operation(s, o))
    ports = [Port(name, None, FLOAT32) for name in model.outputs]
    return s.graph(model.inputs, ports, [*model.outputs])
