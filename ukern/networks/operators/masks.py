"""Operators that choose between two values by an element's position. They run as comparisons."""

from typing import Any

import numpy as np

from ...core.arrays import INT32, INT64, Array
from ..nodes import Context, Known, Node, Operator
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import axis_of
from .base import OnnxOperator, spell
from .mapped import cast

WRAPS = 11  # the opset from which OneHot counts negative indices from the end


class Diagonals(Operator):
    """For the matrices of a tensor, the diagonal that each element is on."""

    def specialise(self, node: Node, known: Known) -> list[Node]:
        if len(shape := known.shapes[node.inputs[0]][-2:]) < 2:
            raise ValueError("it needs matrices")
        known.budget.spend(f"the mask of {node.label!r}", shape, INT64.itemsize)
        known.constant(node.output, np.arange(shape[1]) - np.arange(shape[0])[:, None])
        return []


class Trilu(OnnxOperator, reads="Trilu"):
    upper: int = 1

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, k = o.input(0), o.input(1) or s.new_constant(0, INT64)
        [diagonals] = s.plan(Diagonals(), [x], [INT64], o.label)
        kept = spell(s, o, "GreaterOrEqual" if cls.parse(o).upper else "LessOrEqual", diagonals, k)
        return spell(s, o, "Where", kept, x, s.new_constant(0, s.dtype(x)))

    def evaluate(self, c: Context, x: Array, k: Array | None = None) -> Any:
        diagonal = 0 if k is None else min(max(k.item(), -x.shape[-2]), x.shape[-1])
        return np.triu(x, diagonal) if self.upper else np.tril(x, diagonal)


class Classes(Operator):
    """The indices that OneHot knows along its new axis: from the start, and then from the end."""

    axis: int

    def values(self, rank: int, depth: Array, c: Context) -> list[Array]:
        if depth.size != 1 or not 0 <= depth.item() < 2**63:
            raise ValueError("its depth must be one number, and not negative")
        count, later = int(depth.item()), rank - axis_of(self.axis, rank + 1)
        c.budget.spend(c.what, [2, count], INT64.itemsize)
        classes = np.arange(count).reshape(count, *[1] * later)
        return [classes, classes - count]

    def specialise(self, node: Node, known: Known) -> list[Node]:
        indices, depth = node.inputs
        c = Context(0, INT64, 2, f"the classes of {node.label!r}", known.budget)
        values = self.values(len(known.shapes[indices]), known.values[depth], c)
        for name, value in zip(node.outputs, values, strict=True):
            known.constant(name, value)
        return []


class OneHot(OnnxOperator, reads="OneHot"):
    """An index out of range is no error here: it names no class."""

    axis: int = -1
    sets_type = True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        axis, depth = cls.parse(o).axis, s.parameter(o.input(1), "depth")
        indices = cast(s, o, o.input(0), INT64)
        classes = s.plan(Classes(axis), [indices, depth], [INT64] * 2, o.label)
        column = spell(s, o, "Unsqueeze", indices, s.new_constant([axis], INT64))
        hot, wrapped = (spell(s, o, "Equal", column, each) for each in classes)
        hot = spell(s, o, "Or", hot, wrapped) if o.opset >= WRAPS else hot
        y = spell(s, o, "Gather", o.input(2), cast(s, o, hot, INT32))
        s.narrow_like([y], [o.input(2)])
        return y

    def evaluate(self, c: Context, indices: Array, depth: Array, values: Array) -> Any:
        first, last = Classes(self.axis).values(indices.ndim, depth, c)
        c.check_room([indices.size, first.size])
        column = np.expand_dims(indices.astype(INT64), self.axis)
        return values[((column == first) | (column == last) & (c.opset >= WRAPS)).astype(INT32)]
