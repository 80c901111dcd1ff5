"""Makes one table of every elementwise subgraph that leads from one 8-bit tensor to another."""

import numpy as np

from ...core.arrays import UINT8, Array
from ..formulas import apply
from ..graph import BYTES, ELEMENTWISE, Graph, Name


def make_tables(graph: Graph) -> Graph:
    # For each tensor, the 8-bit one that it is a function of (None for a scalar), and that function.
    known: dict[Name, tuple[Name | None, Array]] = {
        name: (None, value) for name, value in graph.constants.items() if not value.ndim
    }
    known |= {port.name: (port.name, BYTES) for port in graph.inputs if port.dtype.itemsize == 1}
    nodes = []
    for node in graph.nodes:
        if node.op in ELEMENTWISE and all(name in known for name in node.inputs):
            roots, values = zip(*[known[name] for name in node.inputs], strict=True)
            if len(variables := set(roots) - {None}) <= 1:
                root, table = known[node.output] = next(iter(variables), None), apply(node, *values)
                if variables and node.dtype == UINT8:
                    same = np.array_equal(table, BYTES)
                    node = node.becomes("Identity" if same else "Lookup", root, table=table)
        if node.dtype == UINT8:
            known.setdefault(node.output, (node.output, BYTES))
        nodes.append(node)
    return graph.rebuilt(nodes)
