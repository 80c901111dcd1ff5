"""Transposes, which only change strides."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, View
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name, QuantisedTensor, rearranged
from .base import OnnxOperator


class Transpose(OnnxOperator, reads="Transpose"):
    perm: Perm | None = None  # None reverses the axes
    keeps_rank = moves_elements = True

    def order(self, rank: int) -> Perm:
        if self.perm is not None and sorted(self.perm) != list(range(rank)):
            raise ValueError(f"perm={list(self.perm[:64])} is not an order of {rank} axes")
        return tuple(reversed(range(rank))) if self.perm is None else self.perm

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        quantised = any(isinstance(s.constants.get(name), QuantisedTensor) for name in inputs)
        return not quantised and super().folds(s, inputs)

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, x = cls.parse(o), o.input(0)
        op.order(len(op.perm or ()))
        if x in s.constants:  # quantised weights, which stay so
            return s.new_constant(rearranged(s.constants[x], lambda a: a.transpose(op.perm)))
        return s.add(o, op, s.operand(x), dtype=s.dtype(x))

    def evaluate(self, c: Context, x: Array) -> Any:
        return x.transpose(self.order(x.ndim))

    def infer(self, x: Shape) -> Shape:
        return tuple(x[axis] for axis in self.order(len(x)))

    def lower(self, site: Site, x: View) -> None:
        site.alias(x.transposed(self.order(len(x.shape))))

    def input_view(self, result: View, shape: Shape) -> View:
        return result.transposed(np.argsort(self.order(len(shape))).tolist())

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.order(len(result))[0] == 0


class MatrixTranspose(Operator):
    """Of the last two axes, if there are two."""

    keeps_rank = True

    def specialise(self, node: Node, known: Known) -> list[Node]:
        axes = tuple(range(len(known.shapes[node.inputs[0]])))
        return [node.becomes(Transpose(axes[:-2] + axes[:-3:-1]), *node.inputs)]
