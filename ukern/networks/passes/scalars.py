"""Gives constants of one element rank 0, so that later passes need not ask how they broadcast."""

from ..nodes import Node
from ..operators.base import Elementwise
from ..patterns import Const, Match, Op, Rule


def _squeezed(m: Match) -> Node | None:
    value = m.known.values[m["value"]]
    if value.size != 1 or not 0 < value.ndim <= m.graph.ranks[m["x"]]:
        return None
    scalar = m.known.constant((m["value"], "scalar"), value.reshape(()))
    return m.node.becomes(m.node.op, *[scalar if n == m["value"] else n for n in m.node.inputs])


VALUE = Const("value")
RULES = [Rule([Op(Elementwise, "x", VALUE), Op(Elementwise, VALUE, "x")], _squeezed)]
