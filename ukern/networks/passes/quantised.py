"""Finds the operators that a file means to run in 8 bits: those between Dequantise and Quantise."""

from ...core.arrays import UINT8
from ..nodes import Node, Operator
from ..operators.clip import Clip
from ..operators.lookup import clamping_table
from ..operators.quantisation import Dequantise, Quantise, quantise
from ..operators.weighted import Weighted
from ..patterns import Match, Op, Pattern, Rule
from ..tensors import QuantisedTensor, real


def _hoisted(m: Match) -> list[Node] | None:
    """Quantises before elements are moved, not after, so that it is bytes that move."""
    mover, last = m.producer("mover"), m.op("out", Quantise)
    if len(mover.outputs) > 1 or not (op := mover.op.after_quantisation(last.quant)):
        return None
    early = [mover.part(i, last, name, dtype=UINT8) for i, name in enumerate(mover.data)]
    inputs = *[node.output for node in early], *mover.inputs[len(early) :]
    return [*early, m.node.becomes(op, *inputs)._replace(label=mover.label)]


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
    return m.node.becomes(op.having(weight=real(op.weight), bias=bias), m["x"])


A, B = Op(Dequantise, name="a"), Op(Dequantise, name="b")
ON_BYTES: Pattern = [Op(Operator, A, name="node"), Op(Operator, A, B, name="node")]

HOIST = [Rule(Op(Quantise, Op(Operator, name="mover", sole=True), name="out"), _hoisted)]
GROUP = [Rule(Op(Quantise, [Op(Clip, ON_BYTES, name="clip"), ON_BYTES], name="out"), _grouped)]
FLOAT_WEIGHTS = [Rule(Op(Weighted, "x", name="layer"), _in_float)]
