"""Finds the tensors that can be made where a Concat will want them, so that it need not copy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..core.arrays import UINT8
from ..core.views import ARENA, Shape, View, dense_strides
from .graph import ShapedGraph
from .nodes import Node
from .placement import Part, coincide, memory_order, ordered_view
from .tensors import Name


def _rejoined(
    names: Sequence[Name],
    index: int,
    axis: int,
    shapes: Mapping[Name, Shape],
    producers: Mapping[Name, Node],
) -> tuple[Name, int]:
    """The tensor that those from `index` on are the pieces of, in order, and the index after them."""
    first = producers.get(names[index])
    source, at = first.inputs[0] if first and first.inputs else names[index], 0
    shape = shapes[source]
    whole = View(ARENA, 0, shape, dense_strides(shape, 1), UINT8)
    for last in range(index, len(names)):
        node = producers.get(name := names[last])
        if not node or node.inputs[:1] != (source,) or len(shapes[name]) != len(shape):
            break
        piece = node.op.output_view(whole, shapes[name])
        wanted = whole.sliced(axis, at, at := at + shapes[name][axis])
        if not (piece and piece.shape == wanted.shape and coincide(piece, wanted)):
            break
        if at == shape[axis]:
            return source, last + 1
    return names[index], index + 1


def _joined(
    node: Node, axis: int, shapes: Mapping[Name, Shape], producers: Mapping[Name, Node]
) -> Iterator[tuple[Name, Part]]:
    index = start = 0
    while index < len(node.inputs):
        name, index = _rejoined(node.inputs, index, axis, shapes, producers)
        stop = start + shapes[name][axis]
        within = partial(View.sliced, axis=axis, start=start, stop=stop)
        yield name, Part(node.output, within, lambda order: order)
        start = stop


def _viewed(node: Node, shapes: Mapping[Name, Shape]) -> Part:
    op, shape = node.op, shapes[node.inputs[0]]

    def result_order(order: Sequence[int]) -> Sequence[int] | None:
        result = op.output_view(ordered_view(shape, UINT8, order), shapes[node.output])
        return result and memory_order(result)

    return Part(node.output, lambda result: op.input_view(result, shape), result_order)


def find_parts(shaped: ShapedGraph) -> dict[Name, Part]:
    """A tensor that several Concats take goes into the last, which is often the widest."""
    graph, shapes = shaped
    producers = {node.output: node for node in graph.nodes}
    parts: dict[Name, Part] = {}
    for node in reversed(graph.nodes):
        if 0 in (shape := shapes[node.output]):
            continue
        if (axis := node.op.joined_axis(len(shape))) is not None:
            for name, part in _joined(node, axis, shapes, producers):
                parts.setdefault(name, part)
        elif node.output in parts and node.op.is_view:
            parts.setdefault(node.inputs[0], _viewed(node, shapes))
    return parts
