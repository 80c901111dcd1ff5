"""Free sizes as data: the program writes them where a network computes with them."""

from dataclasses import replace
from math import prod
from typing import Any

from ..core.arrays import INT64
from ..core.program import Job, Step, Work
from ..core.views import Shape
from ..steps import typed
from ..steps.elementwise import elementwise
from .graph import Graph
from .nodes import Known, Node, Operator
from .placement import Site


class Counting(Operator):
    """These values or, without any, first, first + step and so on."""

    shape: Shape
    values: tuple[Any, ...] = ()
    first: Any = 0
    step: Any = 1

    def infer(self) -> Shape:
        return self.shape

    def lower(self, site: Site) -> None:
        b, numbers = site.b, site.b.temporary(self.shape, INT64)
        fields = {"output": numbers.ref, "count": prod(self.shape), "values": list(self.values)}
        job = Job("counting", fields | {"first": self.first, "step": self.step})
        b.add(Step("counting", job, 1, 1, (), Work(numbers.nbytes)))
        if site.dtypes[0] == INT64:
            site.adopt(numbers)
        else:
            elementwise(b, typed.cast(INT64, site.dtypes[0]), site.make(), numbers)
            b.release(numbers)


def with_sizes_written(graph: Graph, known: Known) -> Graph:
    """Nodes take the place of the constants that hold free sizes."""
    free = {name: value for name, value in graph.constants.items() if name in known.values.free}
    if not free:
        return graph
    nodes = [
        Node(
            Counting(value.shape, tuple(value.flat)),
            (),
            (name,),
            (known.values.free[name],),
            "sizes",
        )
        for name, value in free.items()
    ]
    constants = {name: value for name, value in graph.constants.items() if name not in free}
    return replace(graph, nodes=(*nodes, *graph.nodes), constants=constants)
