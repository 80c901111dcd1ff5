"""Concat."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, View
from ...steps.relayout import relayout
from ..nodes import Context, Known, Node, Perm
from ..placement import Site, memory_order
from ..tensors import RUN_TIME_TYPES
from .axes import axis_of
from .base import OnnxOperator


class Concat(OnnxOperator, reads="Concat"):
    axis: int
    types, keeps_rank, moves_elements = RUN_TIME_TYPES, True, True

    def __post_init__(self) -> None:
        if type(self.axis) is not int:  # onnx has no schema to check QLinearConcat's by
            raise ValueError(f"axis={self.axis!r} is not supported")

    def evaluate(self, c: Context, *parts: Array) -> Any:
        c.check_room(self.infer(*[part.shape for part in parts]))
        return np.concatenate(parts, self.axis)

    def infer(self, *parts: Shape) -> Shape:
        axis = axis_of(self.axis, len(parts[0]))
        if len({(len(part), part[:axis], part[axis + 1 :]) for part in parts}) > 1:
            raise ValueError(f"they differ in more than axis {axis}")
        return *parts[0][:axis], sum(part[axis] for part in parts), *parts[0][axis + 1 :]

    def lower(self, site: Site, *parts: View) -> None:
        target, start = site.make(memory_order(max(parts, key=lambda view: view.nbytes))), 0
        for part in parts:
            relayout(site.b, part, target.sliced(self.axis, start, start + part.shape[self.axis]))
            start += part.shape[self.axis]

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.axis % len(result) != 0

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        fits = -len(perm) <= self.axis < len(perm)
        return node._replace(op=Concat(perm[self.axis])) if fits else None
