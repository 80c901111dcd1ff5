"""Sizes a graph for its inputs' shapes."""

from collections.abc import Iterator, Sequence

from ..core.views import Shape
from .bounds import Budget, TooLarge
from .counting import with_sizes_written
from .graph import Graph, ShapedGraph
from .nodes import Known, Node, Values


def _sized(whole: Node, known: Known) -> Iterator[Node]:
    for node in whole.op.specialise(whole, known):
        if type(node.op) is not type(whole.op):
            yield from _sized(node, known)
            continue
        found = node.op.infer(*[known.shapes[name] for name in node.inputs])
        each = found if isinstance(found, list) else [found]
        known.shapes.update(zip(node.outputs, each, strict=True))
        yield node


def with_shapes(graph: Graph, inputs: Sequence[Shape], budget: Budget) -> ShapedGraph:
    shapes = {name: value.shape for name, value in graph.constants.items()}
    shapes.update(zip([port.name for port in graph.inputs], inputs, strict=True))
    known = Known(shapes, Values(graph.constants), Budget(budget.max_bytes, budget.spent))
    nodes: list[Node] = []
    for node in graph.nodes:
        try:
            nodes += _sized(node, known)
        except TooLarge:
            raise
        except ValueError as error:
            given = " and ".join(str(shapes[name]) for name in node.inputs[:4] if name)
            who = f"{node.op.name} {node.label!r}"
            raise ValueError(f"{who} cannot take {given}: {error}") from None
    return ShapedGraph(with_sizes_written(graph.rebuilt(nodes, known.values), known), shapes)
