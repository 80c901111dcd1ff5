"""The graph that passes work on. Opset differences are gone from it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..core.arrays import Array
from ..core.lazy import cached_property
from ..core.views import Shape
from .nodes import Node, Operator
from .tensors import Name, Port


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    results: tuple[Name, ...]  # the tensor behind each output
    nodes: tuple[Node, ...]  # producers first
    constants: Mapping[Name, Array]
    # Inputs of the file that nothing reads and that are not among `inputs`, by their place in it.
    ignored: tuple[tuple[int, str], ...] = ()

    @cached_property
    def uses(self) -> Counter[Name]:
        return Counter([*self.results, *[name for node in self.nodes for name in node.inputs]])

    @cached_property
    def kinds(self) -> list[Operator]:
        """One operator of each name."""
        return list({node.op.name: node.op for node in self.nodes}.values())

    @cached_property
    def ranks(self) -> Counter[Name]:
        """The least rank that each tensor can have, whatever the inputs' shapes."""
        least: Counter[Name] = Counter({name: value.ndim for name, value in self.constants.items()})
        least.update({port.name: len(port.shape or ()) for port in self.inputs})
        for node in self.nodes:
            ranks = [least[name] for name in node.data]
            parameters = [self.constants.get(name) for name in node.inputs[len(ranks) :]]
            least[node.output] = node.op.least_rank(ranks, parameters)
        return least

    def rebuilt(self, nodes: Iterable[Node], constants: Mapping[Name, Array] = {}) -> "Graph":
        """With these nodes and further constants, less identities and what no output needs."""
        aliases: dict[Name, Name] = {}
        renamed = []
        for node in nodes:
            if aliases and not aliases.keys().isdisjoint(node.inputs):
                node = node.becomes(node.op, *[aliases.get(n, n) for n in node.inputs])
            if node.op.is_identity:
                aliases[node.output] = node.inputs[0]
            else:
                renamed.append(node)
        results = tuple([aliases.get(name, name) for name in self.results])
        needed, kept = set(results), []
        for node in reversed(renamed):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        held = {n: value for n, value in {**self.constants, **constants}.items() if n in needed}
        return replace(self, results=results, nodes=tuple(reversed(kept)), constants=held)


class ShapedGraph(NamedTuple):
    """For inputs of one shape. Its nodes are specialised, and all have work to do at run time."""

    graph: Graph
    shapes: dict[Name, Shape]
