"""Softmax. Before opset 13, all the axes from `axis` on count as one."""

from math import prod
from typing import Any, Self

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, View
from ...steps.softmax import softmax
from ..nodes import Context, Known, Node
from ..placement import Site, memory_order
from ..scope import Operation
from .axes import axis_of, flattened
from .base import OnnxOperator
from .numbers import wide
from .reshape import Reshaped


class Softmax(OnnxOperator, reads="Softmax"):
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
