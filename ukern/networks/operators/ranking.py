"""TopK, which finds positions and then gathers from them."""

from dataclasses import KW_ONLY

from ...core.arrays import INT64
from ...core.views import Shape, View
from ...steps.ranking import rank
from ..nodes import Known, Node
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import axis_of, integers
from .base import OnnxOperator, spell


class TopK(OnnxOperator, reads="TopK"):
    """Its node gives the positions."""

    axis: int = -1
    largest: int = 1
    sorted: int = 1  # they always are
    _: KW_ONLY
    count: int = 0
    data_inputs, later_inputs, keeps_rank = 1, ("k",), True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        op, x = cls.parse(o), o.input(0)
        positions = s.add(o, op, s.operand(x), s.parameter(o.input(1), "k"), dtype=INT64)
        return [spell(s, o, "GatherElements", x, positions, axis=op.axis), positions]

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, k = node.inputs
        if len(counts := integers(known.values[k])) != 1:
            raise ValueError("its k must be one number")
        return [node.becomes(self.having(count=counts[0]), x)]

    def infer(self, x: Shape) -> Shape:
        axis = axis_of(self.axis, len(x))
        if not 0 <= self.count <= x[axis]:
            raise ValueError(f"an axis of length {x[axis]} has no top {self.count}")
        return *x[:axis], self.count, *x[axis + 1 :]

    def lower(self, site: Site, x: View) -> None:
        rank(site.b, x, site.make(), self.axis, not self.largest)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.axis % len(result) != 0
