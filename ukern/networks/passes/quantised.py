"""Finds what a file means to run in 8 bits: the operators between Dequantise and Quantise."""

import numpy as np

from ...core.arrays import INT8, UINT8, Array
from ..bounds import DEFAULT_MAX_BYTES, Budget
from ..graph import Graph
from ..nodes import Context, Node, Operator
from ..operators.base import Elementwise
from ..operators.conversions import Dequantise, Quantise, quantise
from ..operators.unary import Clip, Lookup, clamping_table
from ..operators.views import Identity
from ..operators.weighted import Weighted
from ..patterns import Match, Op, Pattern, Rule
from ..tensors import BYTES, Name, QuantisedTensor, dequantised, real


def _hoisted(m: Match) -> list[Node] | None:
    """Quantises before elements are moved, not after, so that it is bytes that move."""
    mover, last = m.producer("mover"), m.op("out", Quantise)
    if len(mover.outputs) > 1 or not (op := mover.op.after_quantisation(last.quant)):
        return None
    source = mover.inputs[0]
    if op.picks_elements and (source not in m.producers or m.graph.uses[source] > 1):
        return None  # it would quantise all of a table, or the same tensor once for each reader
    early = [mover.part(i, last, name, dtype=UINT8) for i, name in enumerate(mover.data)]
    inputs = *[node.output for node in early], *mover.inputs[len(early) :]
    return [*early, m.node.becomes(op, *inputs)._replace(label=mover.label)]


def _sunk(m: Match) -> list[Node] | None:
    """Dequantises after elements are picked, so that the others are left alone."""
    node, first = m.node, m.producer("a")
    if not node.op.picks_elements:
        return None
    picked = node.part("picked", node.op, *first.inputs, *node.inputs[1:], dtype=UINT8)
    return [picked, node.becomes(first.op, picked.output)]


def _grouped(m: Match) -> Node | list[Node] | None:
    """A Clip before the Quantise becomes a table, which fusion turns back into a clamp."""
    node, out, clamped = m.producer("node"), m.op("out", Quantise).quant, "clip" in m.bound
    sources = [name for name in ("a", "b") if name in m.bound]
    quants = [m.op(name, Dequantise).quant for name in sources]
    if not (op := node.op.in_integers((*quants, out), clamped)):
        return None
    inputs = *[m.producer(name).inputs[0] for name in sources], *node.inputs[len(sources) :]
    last = m.node._replace(label=node.label)
    if not clamped:
        return last.becomes(op, *inputs)
    clip, first = m.op("clip", Clip), last.part("unclamped", op, *inputs)
    table = clamping_table(*quantise(clip.bounds, out.scale, out.zero_point))
    return [first, last.becomes(table, first.output)]


def _in_float(m: Match) -> Node | None:
    """For the layers that the file leaves in float, although it stores their weights quantised."""
    op = m.op("layer", Weighted)
    if not any(isinstance(value, QuantisedTensor) for value in (op.weight, op.bias)):
        return None
    bias = None if op.bias is None else real(op.bias)
    return m.node.becomes(op.having(weight=dequantised(op.weight), bias=bias), m["x"])


A, B = Op(Dequantise, name="a"), Op(Dequantise, name="b")
ON_BYTES: Pattern = [Op(Operator, A, name="node"), Op(Operator, A, B, name="node")]

HOIST = [
    Rule(Op(Quantise, Op(Operator, name="mover", sole=True), name="out"), _hoisted),
    Rule(Op(Operator, A), _sunk),
]
GROUP = [Rule(Op(Quantise, [Op(Clip, ON_BYTES, name="clip"), ON_BYTES], name="out"), _grouped)]
FLOAT_WEIGHTS = [Rule(Op(Weighted, "x", name="layer"), _in_float)]


def make_tables(graph: Graph) -> Graph:
    """Makes one of every elementwise subgraph that leads from one 8-bit tensor to another."""
    # For each tensor, the 8-bit one that it is a function of (None for a scalar), and that function.
    known: dict[Name, tuple[Name | None, Array]] = {
        name: (None, value) for name, value in graph.constants.items() if not value.ndim
    }
    known |= {port.name: (port.name, BYTES) for port in graph.inputs if port.dtype in (UINT8, INT8)}
    if not any(node.dtype == UINT8 for node in graph.nodes):
        return graph
    nodes, budget, computed = [], Budget(DEFAULT_MAX_BYTES), set[Name]()
    for node in graph.nodes:
        inputs = [known[name] for name in node.inputs if name in known]
        roots, is_bytes = {root for root, _ in inputs} - {None}, node.dtype == UINT8
        formula = (
            isinstance(node.op, Elementwise) and type(node.op).evaluate is not Operator.evaluate
        )
        if len(inputs) < len(node.inputs) or len(roots) > 1 or not formula:
            computed.add(node.output)
        # A table that alone reads a kernel's result will be fused into it, so later ones start anew.
        elif not (is_bytes and all(n in computed and graph.uses[n] == 1 for n in node.inputs)):
            c = Context(0, node.dtype, 1, "a table", budget)
            table = np.asarray(node.op.evaluate(c, *[values for _, values in inputs]), node.dtype)
            root, _ = known[node.output] = next(iter(roots), None), table
            if roots and is_bytes:
                op = Identity() if np.array_equal(table, BYTES) else Lookup(table)
                node = node.becomes(op, root)
        if is_bytes:
            known.setdefault(node.output, (node.output, BYTES))
        nodes.append(node)
    return graph.rebuilt(nodes)
