"""Recognises hard-sigmoid and hard-swish, however they are spelled.

Exporters write x · clip(x + 3, 0, 6) / 6 with the sixth as a product or a quotient, on the gate, on x
or on the result, and the gate as a Clip or a HardSigmoid.
"""

from math import isclose
from typing import NamedTuple

from ...core.arrays import FLOAT32
from ..graph import Graph, Name, Node


class Gate(NamedTuple):
    """height · hard_sigmoid(alpha · x + beta)"""

    x: Name
    height: float
    alpha: float
    beta: float


def _near(a: float, b: float) -> bool:
    return isclose(a, b, rel_tol=1e-6)  # a sixth is often written to seven places


def _peel(graph: Graph, name: Name, ops: tuple[str, ...], neutral: float) -> tuple[Name, float]:
    """The tensor and the scalar that one of these operators combines, else the tensor itself."""
    node = graph.producers.get(name)
    if node and node.op in ops and node.dtype == FLOAT32:
        orders = [node.inputs] if node.op == "Div" else [node.inputs, node.inputs[::-1]]
        for x, other in orders:
            if value := graph.scalar(other):
                return x, 1 / value if node.op == "Div" else value
    return name, neutral


def _scaled(graph: Graph, name: Name) -> tuple[Name, float]:
    return _peel(graph, name, ("Mul", "Div"), 1)


def _gate(graph: Graph, name: Name) -> Gate | None:
    name, factor = _scaled(graph, name)
    node = graph.producers.get(name)
    if node and node.op == "HardSigmoid":
        return Gate(node.inputs[0], factor, node.attrs["alpha"], node.attrs["beta"])
    if not node or node.op != "Clip":
        return None
    low, high = node.attrs["clamp"]
    x, shift = _peel(graph, node.inputs[0], ("Add",), 0)
    if low != 0 or not 0 < high < 1e6 or not shift:
        return None
    x, slope = _scaled(graph, x) if high == 1 else (x, 1)
    return Gate(x, factor * high, slope / high, shift / high)


def _recognised(graph: Graph, node: Node) -> Node:
    if node.op not in ("Mul", "Div", "Clip") or node.dtype != FLOAT32:
        return node
    name, factor = _scaled(graph, node.output)
    product = graph.producers.get(name)
    if product and product.op == "Mul":
        for plain, gated in product.inputs, product.inputs[::-1]:
            gate = _gate(graph, gated)
            if gate and _near(gate.alpha, 1 / 6) and _near(gate.beta, 0.5):
                x, weight = (plain, 1) if plain == gate.x else _scaled(graph, plain)
                if x == gate.x and _near(factor * weight * gate.height, 1):
                    return node.becomes("HardSwish", x)
    gate = _gate(graph, node.output)
    if gate and _near(gate.height, 1):
        return node.becomes("HardSigmoid", gate.x, alpha=gate.alpha, beta=gate.beta)
    return node


def find_hard_swish(graph: Graph) -> Graph:
    return graph.rebuilt(_recognised(graph, node) for node in graph.nodes)
