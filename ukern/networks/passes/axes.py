"""Rewrites that only change axes: scalars lose theirs, and transposes move down until they cancel.

A transpose costs nothing by itself, since it only changes strides. But those that converters from
channels-last frameworks leave between layers would keep the layers from fusing.
"""

import numpy as np

from ..nodes import Node, Operator, Perm
from ..operators.base import Elementwise
from ..operators.views import Identity, Transpose
from ..patterns import Const, Match, Op, Rule
from ..tensors import Name

TRANSPOSED, VALUE = Op(Transpose, "x", name="inner"), Const("value")


def _squeezed(m: Match) -> Node | None:
    """Gives a constant of one element rank 0, so that later passes need not ask how it broadcasts."""
    value = m.known.values[m["value"]]
    if value.size != 1 or not 0 < value.ndim <= m.graph.ranks[m["x"]]:
        return None
    scalar = m.known.constant((m["value"], "scalar"), value.reshape(()))
    return m.node.becomes(m.node.op, *[scalar if n == m["value"] else n for n in m.node.inputs])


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
    """Moves a transpose past an operator that commutes with it."""
    node, perm = m.node, m.op("inner", Transpose).perm
    if not perm or len(node.outputs) > 1:
        return None
    data = [_untransposed(m, name, perm) for name in node.data]
    early = node.part("untransposed", node.op, *data, *node.inputs[len(data) :])
    moved = None if None in data else node.op.before_transpose(perm, early, m.known)
    return [moved, node.becomes(Transpose(perm), moved.output)] if moved else None


SCALARS = [Rule([Op(Elementwise, "x", VALUE), Op(Elementwise, VALUE, "x")], _squeezed)]
TRANSPOSES = (
    Rule(Op(Transpose, TRANSPOSED, name="outer"), _merged),
    Rule(Op(Operator, some=TRANSPOSED), _sunk),
)
