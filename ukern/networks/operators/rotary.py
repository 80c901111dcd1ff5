"""Rotary position embedding: ONNX's, ONNX Runtime's, and the step that they become."""

from ...core.arrays import FLOAT32, INT64
from ...core.views import Shape, View, broadcast_shape
from ...steps import typed
from ...steps.relayout import relayout
from ...steps.rotary import pairs, rotate
from ..counting import Counting
from ..nodes import Known, Node, Operator
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator, spell
from .heads import Heads, Merged, rows_last, whole
from .mapped import Mapped, cast
from .views import Identity


class Rotated(Operator):
    """Its inputs are x, the cosines and the sines."""

    by_pair: bool  # there is an angle for each pair, and not for each element
    interleaved: bool = False  # a pair's elements adjoin, and are not half of the width apart
    width: int = 0  # of what is rotated, if that is not all of the last axis

    @property
    def name(self) -> str:
        return "RotaryEmbedding"

    def infer(self, x: Shape, *angles: Shape) -> Shape:
        width = self.width or x[-1]
        if width % 2 or width > x[-1]:
            raise ValueError(f"it cannot rotate {width} of a head's {x[-1]} elements")
        wanted = *x[:-1], width // 2 if self.by_pair else width
        for shape in angles:
            if shape[-1:] != wanted[-1:] or broadcast_shape(wanted, shape) != wanted:
                raise ValueError(f"its cosines and sines must broadcast to {wanted}")
        return x

    def lower(self, site: Site, x: View, *angles: View) -> None:
        out, size = site.make(rows_last(x)), x.shape[-1]
        width = self.width or size
        both = [pairs(view.sliced(-1, 0, width), self.interleaved) for view in (out, x)]
        rotate(site.b, *both, *[a.with_axis(-1) if self.by_pair else pairs(a) for a in angles])
        relayout(site.b, x.sliced(-1, width, size), out.sliced(-1, width, size))

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) > 1


class Positions(Operator):
    """One for each token of the second input, which is in heads. A lone one is the first token's."""

    def specialise(self, node: Node, known: Known) -> list[Node]:
        given, x = node.inputs
        if known.shapes[given] not in ((), (1,)):
            return [node.becomes(Identity(), given)]
        steps = node.part("steps", Counting((1, known.shapes[x][2])))
        return [steps, node.becomes(Mapped("Add", typed.binary("add", INT64)), steps.output, given)]


def rotated_width(s: Scope, cosines: Name) -> int:
    return 2 * sum(s.stored(cosines, "cos_cache").shape[-1:])


def rotated(s: Scope, o: Operation, op: Rotated, x: Name, positions: Name, *tables: Name) -> Name:
    """x is in heads. Without positions, the tables have a row for each token."""
    axis, angles = s.new_constant([1], INT64), []
    for table in tables:
        rows = spell(s, o, "Gather", table, positions) if positions else table
        angles.append(s.operand(spell(s, o, "Unsqueeze", rows, axis), FLOAT32))
    return s.add(o, op, x, *angles)


class RotaryEmbedding(OnnxOperator, reads="RotaryEmbedding com.microsoft.RotaryEmbedding"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op = Rotated(True, bool(whole(o, "interleaved")), whole(o, "rotary_embedding_dim"))
        x, count = s.operand(o.input(0), FLOAT32), whole(o, "num_heads")
        if o.type == "RotaryEmbedding":
            heads, positions, tables = s.add(o, Heads(count), x), o.input(3), o.inputs[1:3]
        else:
            o.expect("scale", 1)
            o.expect("is_packed_batching", 0)
            tables = o.input(2), o.input(3)
            size = 0 if count else rotated_width(s, tables[0])
            heads = s.add(o, Heads(count, size), x)
            positions = s.add(o, Positions(), cast(s, o, o.input(1), INT64), heads, dtype=INT64)
        return s.add(o, Merged(), rotated(s, o, op, heads, positions, *tables), x)
