"""Recognises SiLU, swish, Mish, hard-sigmoid and hard-swish, however they are spelled.

Exporters write x · clip(x + 3, 0, 6) / 6 with the sixth as a product or a quotient, on the gate, on x
or on the result, and the gate as a Clip or a HardSigmoid.
"""

from math import inf, isclose

from ..nodes import Node
from ..operators.unary import Clip, Unary
from ..patterns import Const, Match, Op, Pattern, Rule


def _scaled(x: Pattern, name: str) -> Pattern:
    return [Op("Mul", x, Const(name, True)), Op("Div", x, Const(f"1/{name}", True)), x]


def _factor(m: Match, name: str) -> float:
    return m.number(name, 1) / (m.number(f"1/{name}", 1) or inf)


def _gate(m: Match) -> tuple[float, ...]:
    """Its height, alpha and beta, as height · hard_sigmoid(alpha · x + beta)."""
    if "clip" not in m.bound:
        return _factor(m, "gate"), *m.op("sigmoid", Unary).parameters
    low, high = m.op("clip", Clip).bounds
    high = high if low == 0 < high < 1e6 else inf
    return _factor(m, "gate") * high, _factor(m, "slope") / high, m.number("shift", 0) / high


def _near(a: float, b: float) -> bool:
    return isclose(a, b, rel_tol=1e-6)  # a sixth is often written to seven places


def _hard_swish(m: Match) -> Node | None:
    height, alpha, beta = _gate(m)
    found = height * _factor(m, "input") * _factor(m, "result"), alpha, beta
    fits = all(map(_near, found, (1, 1 / 6, 0.5)))
    return m.node.becomes(Unary("HardSwish"), m["x"]) if fits else None


def _hard_sigmoid(m: Match) -> Node | None:
    height, alpha, beta = _gate(m)
    fits = _near(height, 1) and alpha
    return m.node.becomes(Unary("HardSigmoid", (alpha, beta)), m["x"]) if fits else None


def _swish(m: Match) -> Node | None:
    """Such as CLIP's x · sigmoid(1.702 x). The kernel takes no gentler slope."""
    slope = m.number("slope", 1)
    return m.node.becomes(Unary("Swish", (slope,)), m["x"]) if 0.5 <= slope < inf else None


RAMP = Op(Clip, Op("Add", _scaled("x", "slope"), Const("shift", True)), name="clip")
GATE = _scaled([Op("HardSigmoid", "x", name="sigmoid"), RAMP], "gate")
SILU = Op("Mul", "x", Op("Sigmoid", "x", sole=True))
SWISH = Op("Mul", "x", Op("Sigmoid", Op("Mul", "x", Const("slope", True), sole=True), sole=True))
MISH = Op("Mul", "x", Op("Tanh", Op("Softplus", "x", sole=True), sole=True))
RULES = (
    Rule(SWISH, _swish),
    Rule(MISH, lambda m: m.node.becomes(Unary("Mish"), m["x"])),
    Rule(SILU, lambda m: m.node.becomes(Unary("Silu"), m["x"])),
    Rule(_scaled(Op("Mul", GATE, _scaled("x", "input")), "result"), _hard_swish),
    Rule(GATE, _hard_sigmoid),
)
