"""Recognises GELU, however it is spelled.

Exporters order, group and distribute its factors in too many ways to list. So the arithmetic after
a gate (Erf, Erfc or Tanh) and before it is multiplied out, and the coefficients are compared.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from math import isclose, pi, sqrt
from typing import NamedTuple, TypeVar

from ..graph import Graph
from ..nodes import Node
from ..operators.unary import Unary
from ..patterns import Match, Op, Rule, rewrite
from ..tensors import Name

T = TypeVar("T")
Polynomial = dict[tuple[int, int], float]  # by the powers of x and of the gate's result
DEPTH = 6  # of the arithmetic on either side of the gate


class Form(NamedTuple):
    function: str
    argument: Polynomial
    result: Polynomial


def _odd(function: str, argument: Polynomial) -> list[Form]:
    """x (1 + gate(argument)) / 2, and the same with both signs turned."""
    return [
        Form(function, {k: sign * c for k, c in argument.items()}, {(1, 0): 0.5, (1, 1): sign / 2})
        for sign in (1, -1)
    ]


GATES = (
    (Op("Erf"), _odd("GeluErf", {(1, 0): sqrt(0.5)})),
    (Op("Erfc"), [Form("GeluErf", {(1, 0): -sqrt(0.5)}, {(1, 1): 0.5})]),
    (Op("Tanh"), _odd("GeluTanh", {(1, 0): sqrt(2 / pi), (3, 0): 0.044715 * sqrt(2 / pi)})),
)


def _collected(terms: list[tuple[tuple[int, int], float]]) -> Polynomial:
    total: Polynomial = {}
    for powers, coefficient in terms:
        total[powers] = total.get(powers, 0) + coefficient
    return total


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    return _collected([((i + k, j + n), a[i, j] * b[k, n]) for i, j in a for k, n in b])


def _negative(a: Polynomial) -> Polynomial:
    return {powers: -c for powers, c in a.items()}


def _quotient(a: Polynomial, b: Polynomial) -> Polynomial | None:
    return _product(a, {(0, 0): 1 / b[0, 0]}) if len(b) == 1 and b.get((0, 0)) else None


def _power(a: Polynomial, b: Polynomial) -> Polynomial | None:
    count = b.get((0, 0), 0)
    return reduce(_product, [a] * int(count)) if len(b) == 1 and count in (2, 3) else None


ARITHMETIC: Sequence[tuple[Op, Callable[..., Polynomial | None]]] = (
    (Op("Add"), lambda a, b: _collected([*a.items(), *b.items()])),
    (Op("Sub"), lambda a, b: _collected([*a.items(), *_negative(b).items()])),
    (Op("Mul"), _product),
    (Op("Div"), _quotient),
    (Op("Neg"), _negative),
    (Op("Pow"), _power),
)


def _row(table: Sequence[tuple[Op, T]], node: Node | None) -> T | None:
    return next((row for pattern, row in table if node and pattern.accepts(node.op)), None)


def _expanded(
    m: Match, name: Name, variables: dict[Name, Polynomial], passed: dict[Name, Node], depth: int
) -> Polynomial | None:
    """The tensor in terms of the variables, if it is so. The nodes between them join `passed`."""
    if name in variables:
        return variables[name]
    if (value := m.known.values.get(name)) is not None:
        return None if value.ndim else {(0, 0): float(value)}
    node = m.producers.get(name)
    if not (depth and node and (combine := _row(ARITHMETIC, node))):
        return None
    passed[name], parts = node, []
    for operand in node.inputs:
        part = _expanded(m, operand, variables, passed, depth - 1)
        if not part or len(part) > 2:  # no part of a GELU has more terms
            return None
        parts.append(part)
    return combine(*parts)


def _upstream(m: Match, name: Name) -> Iterator[Name]:
    """The tensor and those from which arithmetic makes it, nearest first."""
    level = [name]
    for _ in range(DEPTH + 1):
        yield from level
        nodes = [m.producers[n] for n in level if n in m.producers]
        level = [n for node in nodes if _row(ARITHMETIC, node) for n in node.inputs]
        level = [n for n in dict.fromkeys(level) if n not in m.known.values]


def _same(found: Polynomial | None, wanted: Polynomial) -> bool:
    if not found or found.keys() != wanted.keys():
        return False
    return all(isclose(found[k], c, rel_tol=5e-7) for k, c in wanted.items())  # a few roundings


def _through(m: Match, gate: Node, forms: list[Form]) -> Node | None:
    root = m.node.output
    for x in _upstream(m, gate.inputs[0]):
        passed, variables = {gate.output: gate}, {x: {(1, 0): 1.0}, gate.output: {(0, 1): 1.0}}
        argument = _expanded(m, gate.inputs[0], variables, passed, DEPTH)
        for form in forms:
            if _same(argument, form.argument) and _same(
                _expanded(m, root, variables, passed, DEPTH), form.result
            ):
                inside = Counter(name for node in passed.values() for name in node.inputs)
                private = all(m.graph.uses[name] == inside[name] for name in passed.keys() - {root})
                return m.node.becomes(Unary(form.function), x) if private else None
    return None


def _gelu(m: Match) -> Node | None:
    for name in _upstream(m, m.node.output):
        gate = m.producers.get(name)
        if gate and (forms := _row(GATES, gate)) and (found := _through(m, gate, forms)):
            return found
    return None


RULES = [Rule([Op(name) for name in ("Mul", "Div", "Add", "Sub")], _gelu)]


def find_gelus(graph: Graph) -> Graph:
    gated = any(pattern.accepts(op) for pattern, _ in GATES for op in graph.kinds)
    return rewrite(graph, RULES) if gated else graph
