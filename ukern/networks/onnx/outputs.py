"""Holds the shapes that a file declares for its outputs, or onnx infers, to those that a call gives."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...core.views import Shape
from ..bounds import Budget
from ..graph import Graph
from ..shaping import with_shapes
from ..tensors import Port

TRIAL_BYTES = 64 << 20  # for the constants that a trial's sizes call for


def with_true_outputs(graph: Graph, max_bytes: int) -> Graph:
    """With fixed inputs the shapes are exact. With free ones, what a trial disproves becomes free."""
    if any(port.shape is None for port in graph.inputs):
        return graph
    declared: list[Any] = [port.shape for port in graph.inputs]
    if all(isinstance(n, int) for shape in declared for n in shape):
        found = zip(graph.outputs, _results(graph, declared, max_bytes), strict=True)
        return replace(graph, outputs=tuple(port._replace(shape=shape) for port, shape in found))
    for inputs, named in _trials(declared):
        with suppress(ValueError):  # the model does not take these sizes
            results = _results(graph, inputs, min(max_bytes, TRIAL_BYTES))
            pairs = zip(graph.outputs, results, strict=True)
            return replace(graph, outputs=tuple(_upheld(*pair, named) for pair in pairs))
    return graph


def _results(graph: Graph, inputs: Sequence[Shape], max_bytes: int) -> list[Shape]:
    shaped, shapes = with_shapes(graph, inputs, Budget(max_bytes))
    return [shapes[name] for name in shaped.results]


def _trials(declared: Sequence[Sequence[Any]]) -> Iterator[tuple[list[Shape], dict[Any, int]]]:
    """Shapes for the inputs, and the size that each name has in them.

    First sizes that differ from each other and from an exporter's example, then the most usual.
    """
    for batch, side, step in (3, 96, 32), (3, 224, 0), (1, 224, 0), (1, 1, 0):
        named: dict[Any, int] = {}
        inputs = [list(shape) for shape in declared]
        for shape in inputs:
            for axis, n in enumerate(shape):
                if not isinstance(n, int):
                    size = side + step * axis if axis else batch
                    shape[axis] = named.setdefault(n, size) if n else size
        yield list(map(tuple, inputs)), named


def _upheld(port: Port, found: Shape, named: dict[Any, int]) -> Port:
    if port.shape is None or len(port.shape) != len(found):
        return port._replace(shape=None)

    def size(claim: int | str | None, true: int) -> int | str | None:
        claimed = claim if isinstance(claim, int) else named.get(claim, true)
        return claim if claimed == true else None

    return port._replace(shape=tuple(map(size, port.shape, found)))
