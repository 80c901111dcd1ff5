"""Between a projection's rows, (batch, length, heads · size), and (batch, heads, length, size)."""

from ...core.views import View
from ..nodes import Known, Node, Operator
from ..placement import memory_order
from ..scope import Operation
from .views import Identity, Reshaped, Transpose

SWAP = Transpose((0, 2, 1, 3))


def rows_last(view: View) -> list[int]:
    """Its order in memory, but with the last axis innermost."""
    last = len(view.shape) - 1
    return [*[axis for axis in memory_order(view) if axis != last], last]


def whole(o: Operation, attribute: str, default: int = 0) -> int:
    """Pops a count. ONNX Runtime's operators have no schema here to be checked by."""
    if type(value := o.attrs.pop(attribute, default)) is not int or value < default:
        raise ValueError(f"{attribute}={value!r} is not supported")
    return value


class Heads(Operator):
    """By their count or, if that is 0, their size. A tensor that is in heads stays so."""

    count: int
    size: int = 0

    def specialise(self, node: Node, known: Known) -> list[Node]:
        if len(shape := known.shapes[node.inputs[0]]) == 4:
            return [node.becomes(Identity(), *node.inputs)]
        if len(shape) != 3:
            raise ValueError("it needs three or four axes")
        count = self.count or (shape[2] // self.size if self.size else 0)
        if count < 1 or shape[2] % count:
            raise ValueError(f"rows of {shape[2]} do not divide into {count} heads")
        split = node.part("split", Reshaped((*shape[:2], count, shape[2] // count)), *node.inputs)
        return [split, node.becomes(SWAP, split.output)]


class Merged(Operator):
    """Undoes `Heads`. The second input is what that took."""

    def specialise(self, node: Node, known: Known) -> list[Node]:
        y, x = node.inputs
        if len(known.shapes[x]) == 4:
            return [node.becomes(Identity(), y)]
        (batch, count, length, size), swapped = known.shapes[y], node.part("swapped", SWAP, y)
        return [swapped, node.becomes(Reshaped((batch, length, count * size)), swapped.output)]


class AcrossHeads(Operator):
    """(batch, keys) or (batch, queries, keys), as it broadcasts to the scores."""

    def specialise(self, node: Node, known: Known) -> list[Node]:
        if len(shape := known.shapes[node.inputs[0]]) not in (2, 3):
            raise ValueError("a mask of lengths is not supported")
        full = shape[0], *[1] * (4 - len(shape)), *shape[1:]
        return [node.becomes(Reshaped(full), *node.inputs)]
