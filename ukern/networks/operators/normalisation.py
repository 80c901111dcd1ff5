"""BatchNormalization and Softmax."""

from math import prod
from typing import Any, Self

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...core.views import Shape, View
from ...steps.softmax import softmax
from ..nodes import Context, Known, Node
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name
from .arithmetic import Add, Mul
from .axes import axis_of, flattened
from .base import OnnxOperator
from .numbers import wide
from .views import Reshaped


class ChannelAffine(OnnxOperator, reads="BatchNormalization"):
    """At inference it is a scale and a shift for each channel."""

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


class Softmax(OnnxOperator, reads="Softmax"):
    """Before opset 13, all the axes from `axis` on count as one."""

    axis: int
    flattens: bool = False
    keeps_rank = True

    @classmethod
    def parse(cls, o: Operation) -> Self:
        return cls(int(o.attrs.pop("axis", 1 if o.opset < 13 else -1)), o.opset < 13)

    def evaluate(self, c: Context, x: Array) -> Any:
        rows = wide(x).reshape(flattened(x.shape, self.axis) if self.flattens else x.shape)
        axis = 1 if self.flattens else axis_of(self.axis, x.ndim)
        powers = np.exp(rows - rows.max(axis, keepdims=True, initial=-np.inf))
        return (powers / powers.sum(axis, keepdims=True)).reshape(x.shape)

    def specialise(self, node: Node, known: Known) -> list[Node]:
        shape = known.shapes[node.inputs[0]]
        op = Softmax(axis := axis_of(self.axis, len(shape)))
        if not self.flattens or axis == len(shape) - 1:
            return [node._replace(op=op)]
        rows = node.part("rows", Reshaped((*shape[:axis], prod(shape[axis:]))), *node.inputs)
        flat = node.part("flat", op, rows.output)
        return [rows, flat, node.becomes(Reshaped(shape), flat.output)]

    def infer(self, x: Shape) -> Shape:
        return x

    def lower(self, site: Site, x: View) -> None:
        order = sorted(memory_order(x), key=lambda axis: axis == self.axis)
        softmax(site.b, x.transposed(order), site.make(order).transposed(order))

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.axis != 0
