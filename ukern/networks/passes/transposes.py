"""Moves transposes down past the operators that commute with them, until they cancel.

A transpose costs nothing by itself, since it only changes strides. But those that converters from
channels-last frameworks leave between layers would keep the layers from fusing.
"""

import numpy as np

from ..nodes import Node, Operator, Perm
from ..operators.views import Identity, Transpose
from ..patterns import Match, Op, Rule
from ..tensors import Name

TRANSPOSED = Op(Transpose, "x", name="inner")


def _merged(m: Match) -> Node | None:
    inner, outer = m.op("inner", Transpose).perm, m.op("outer", Transpose).perm
    if inner is None or outer is None or len(inner) != len(outer):
        return None
    perm = tuple(inner[axis] for axis in outer)
    return m.node.becomes(Identity() if perm == tuple(sorted(perm)) else Transpose(perm), m["x"])


def _untransposed(m: Match, name: Name, perm: Perm) -> Name | None:
    """What gives this tensor when transposed by `perm`."""
    if m.finds(TRANSPOSED, name):
        inner = m.op("inner", Transpose)
        return m["x"] if inner.perm == perm else None
    value = m.known.values.get(name)
    if value is None or value.ndim > len(perm):
        return None
    full = value.reshape((1,) * (len(perm) - value.ndim) + value.shape)
    return m.known.constant((name, perm), full.transpose(np.argsort(perm))) if value.ndim else name


def _sunk(m: Match) -> list[Node] | None:
    node, perm = m.node, m.op("inner", Transpose).perm
    if not perm or len(node.outputs) > 1:
        return None
    data = [_untransposed(m, name, perm) for name in node.data]
    early = node.part("untransposed", node.op, *data, *node.inputs[len(data) :])
    moved = None if None in data else node.op.before_transpose(perm, early, m.known)
    return [moved, node.becomes(Transpose(perm), moved.output)] if moved else None


RULES = (
    Rule(Op(Transpose, TRANSPOSED, name="outer"), _merged),
    Rule(Op(Operator, some=TRANSPOSED), _sunk),
)
