"""Recognises rotary embedding as exporters write it: x · cos + concat(−second half, first half) · sin."""

from ...core.views import broadcast_shape
from ..nodes import Node
from ..operators.copies import Concat
from ..operators.rotary import Rotated
from ..operators.slices import Sliced
from ..operators.views import Transpose
from ..patterns import Match, Op, Pattern, Rule


def _rotated(m: Match) -> Node | None:
    shapes, x = m.known.shapes, m.bound.get("heads", m["x"])
    if not (size := shapes[m["x"]][-1]) or size % 2:
        return None
    half, last = size // 2, len(shapes[m["x"]]) - 1
    spans = [m.op(name, Sliced).spans for name in ("first", "second")]
    if spans != [{last: (start, half, 1)} for start in (0, half)]:
        return None
    joined = m.op("joined", Concat)
    if joined.joined_axis(last + 1) != last:
        return None
    if "heads" in m.bound:
        order, other = (m.op(name, Transpose).order(last + 1) for name in ("heads", "turned"))
        if order != other or order[-1] != last:
            return None
    for shape in shapes[m["cos"]], shapes[m["sin"]]:
        if shape[-1:] != (size,) or broadcast_shape(shapes[x], shape) != shapes[x]:
            return None
    return m.node.becomes(Rotated(by_pair=False), x, m["cos"], m["sin"])


def _sum(x: Pattern, turned: Pattern) -> Op:
    return Op("Add", Op("Mul", x, "cos", sole=True), Op("Mul", turned, "sin", sole=True))


SECOND = Op("Neg", Op(Sliced, "x", name="second"), sole=True)
JOINED = Op(Concat, SECOND, Op(Sliced, "x", name="first"), name="joined", sole=True)
# The transpose into heads has often sunk below the Concat.
SUNK = _sum(Op(Transpose, "x", name="heads"), Op(Transpose, JOINED, name="turned", sole=True))
RULES = (Rule([_sum("x", JOINED), SUNK], _rotated),)
