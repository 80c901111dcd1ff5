"""Gives Pow and PRelu cheaper kernels where their second operand is one constant."""

from ..nodes import Node
from ..operators.unary import Unary
from ..operators.views import Identity
from ..patterns import Const, Match, Op, Rule

# Each is within 4 ulp, and none overflows or underflows early by more than a bit.
CHAINS = {
    -2: ("Reciprocal", "Square"),
    -1: ("Reciprocal",),
    -0.5: ("Root", "Reciprocal"),
    0.5: ("Root",),
    1: (),
    2: ("Square",),
    3: ("Cube",),
    4: ("Square", "Square"),
}


def _chain(m: Match) -> list[Node] | None:
    if (functions := CHAINS.get(m.number("y", 0))) is None:
        return None
    nodes, x = [], m["x"]
    for function in functions[:-1]:
        nodes.append(m.node.part(function, Unary(function), x))
        x = nodes[-1].output
    return [*nodes, m.node.becomes(Unary(functions[-1]) if functions else Identity(), x)]


def _leaky(m: Match) -> Node:
    return m.node.becomes(Unary("LeakyRelu", (m.number("y", 0),)), m["x"])


RULES = (
    Rule(Op("Pow", "x", Const("y", True)), _chain),
    Rule(Op("PRelu", "x", Const("y", True)), _leaky),
)
