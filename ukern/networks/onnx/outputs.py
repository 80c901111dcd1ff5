"""Holds the shapes that a file declares for its outputs, or onnx infers, to those that a call gives."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ...core.views import Shape
from ..bounds import Budget
from ..graph import Graph, ShapedGraph
from ..shaping import with_shapes
from ..tensors import Port

TRIAL_BYTES = 64 << 20  # for the constants that a trial's sizes call for


class Trial(NamedTuple):
    shaped: ShapedGraph
    named: dict[Any, int]  # the size that each free one had


def is_fixed(inputs: Sequence[Port]) -> bool:
    return all(p.shape is not None and all(isinstance(n, int) for n in p.shape) for p in inputs)


def tried(graph: Graph, max_bytes: int) -> Trial | None:
    """The graph sized for its fixed inputs, or else for the first trial shapes that it takes."""
    declared: list[Any] = [port.shape for port in graph.inputs]
    if is_fixed(graph.inputs):
        return Trial(with_shapes(graph, declared, Budget(max_bytes)), {})
    for inputs, named in () if None in declared else _trials(declared):
        with suppress(ValueError):  # the model does not take these sizes
            return Trial(with_shapes(graph, inputs, Budget(min(max_bytes, TRIAL_BYTES))), named)
    return None


def with_true_outputs(graph: Graph, max_bytes: int) -> Graph:
    """With fixed inputs the shapes are exact. With free ones, what a trial disproves becomes free."""
    if not (trial := tried(graph, max_bytes)):
        return graph
    (sized, shapes), fixed = trial.shaped, is_fixed(graph.inputs)
    outputs = [
        port._replace(shape=shapes[name]) if fixed else _upheld(port, shapes[name], trial.named)
        for port, name in zip(graph.outputs, sized.results, strict=True)
    ]
    return replace(graph, outputs=tuple(outputs))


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
