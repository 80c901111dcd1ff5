"""BatchNormalization, which at inference is a scale and a shift for each channel."""

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..nodes import Known, Node
from ..scope import Operation, Scope
from ..tensors import Name
from .arithmetic import Add, Mul
from .base import OnnxOperator


class ChannelAffine(OnnxOperator, reads="BatchNormalization"):
    scale: Array  # along axis 1
    shift: Array
    keeps_rank = True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        if any(o.outputs[1:]):  # they mean training
            raise ValueError("only its first output is supported")
        o.expect("training_mode", 0)
        o.expect("spatial", 1)
        o.attrs.pop("momentum", None)  # it concerns training alone
        x, roles = s.operand(o.input(0), FLOAT32), ("scale", "bias", "mean", "variance")
        gain, bias, mean, variance = values = [
            s.constant(o.input(i), role).astype(np.float64) for i, role in enumerate(roles, 1)
        ]
        if gain.ndim != 1 or any(value.shape != gain.shape for value in values):
            shapes = [value.shape for value in values]
            raise ValueError(f"its parameters must be equal vectors, not {shapes}")
        scale = gain / np.sqrt(variance + o.attrs.pop("epsilon", 1e-5))
        return s.add(o, cls(scale.astype(FLOAT32), (bias - mean * scale).astype(FLOAT32)), x)

    def specialise(self, node: Node, known: Known) -> list[Node]:
        shape = known.shapes[node.inputs[0]]
        if (*shape, 1)[1:2] != self.scale.shape:
            raise ValueError(f"it is for {len(self.scale)} channels")
        column = -1, *[1] * (len(shape) - 2)
        scale = known.constant((node.output, "scale"), self.scale.reshape(column))
        shift = known.constant((node.output, "shift"), self.shift.reshape(column))
        scaled = node.part("scaled", Mul(), *node.inputs, scale)
        return [scaled, node.becomes(Add(), scaled.output, shift)]
