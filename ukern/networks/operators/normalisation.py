"""BatchNormalization, and Softmax with its kin."""

from typing import Any, Self

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...core.views import Shape, View
from ...steps.lines import softmax
from ..nodes import Context, Known, Node
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name
from .arithmetic import Add, Mul
from .axes import Over, axis_of
from .base import OnnxOperator, spell
from .mapped import cast
from .numbers import wide


class ChannelAffine(OnnxOperator, reads="BatchNormalization"):
    """At inference it is a scale and a shift for each channel."""

    scale: Array  # along axis 1
    shift: Array
    keeps_rank = True
    limits = "at inference, constant scale, bias and statistics"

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


class Softmax(OnnxOperator, reads="Softmax LogSoftmax"):
    over: Over
    log: bool = False
    keeps_rank = True

    @property
    def name(self) -> str:
        return "Log" * self.log + "Softmax"

    @classmethod
    def parse(cls, o: Operation) -> Self:
        """Before opset 13, all the axes from `axis` on count as one."""
        axis = int(o.attrs.pop("axis", 1 if o.opset < 13 else -1))
        return cls(Over((axis,), axis if o.opset < 13 else None), o.type == "LogSoftmax")

    def axes(self, rank: int) -> tuple[int, ...]:
        axis_of(self.over.named[0], rank)
        return self.over.of(rank)

    def evaluate(self, c: Context, x: Array) -> Any:
        axes = self.axes(x.ndim)
        shifted = wide(x) - wide(x).max(axes, keepdims=True, initial=-np.inf)
        powers, is_top = np.exp(shifted), shifted == 0
        if not self.log:
            return powers / powers.sum(axes, keepdims=True)
        # The sum less 1 keeps the small terms, which are all of the largest element's result.
        return shifted - np.log1p(
            (powers - is_top).sum(axes, keepdims=True)
            + (is_top.sum(axes, powers.dtype, keepdims=True) - 1)
        )

    def infer(self, x: Shape) -> Shape:
        self.axes(len(x))
        return x

    def lower(self, site: Site, x: View) -> None:
        softmax(site.b, x, site.make(memory_order(x)), self.axes(len(x.shape)), self.log)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in self.axes(len(result))


class Hardmax(OnnxOperator, reads="Hardmax"):
    """1 at the first maximum of each line, which is the one that has none before it."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, axis = s.operand(o.input(0), FLOAT32), Softmax.parse(o).over.named[0]
        rows, axis = (spell(s, o, "Flatten", x, axis=axis), 1) if o.opset < 13 else (x, axis)
        along = s.new_constant(axis, np.int64)
        peak = spell(s, o, "ReduceMax", rows, axes=[axis])
        maxima = cast(s, o, spell(s, o, "Equal", rows, peak), FLOAT32)
        earlier = spell(s, o, "CumSum", maxima, along, exclusive=1)
        y = spell(s, o, "Relu", spell(s, o, "Sub", maxima, earlier))
        return (
            spell(s, o, "Reshape", y, spell(s, o, "Shape", x), allowzero=1) if o.opset < 13 else y
        )
