"""Makes one table of every elementwise subgraph that leads from one 8-bit tensor to another."""

import numpy as np

from ...core.arrays import UINT8, Array
from ..bounds import DEFAULT_MAX_BYTES, Budget
from ..graph import Graph
from ..nodes import Context, evaluated
from ..operators.base import Elementwise
from ..operators.identity import Identity
from ..operators.lookup import Lookup
from ..tensors import BYTES, Name


def make_tables(graph: Graph) -> Graph:
    # For each tensor, the 8-bit one that it is a function of (None for a scalar), and that function.
    known: dict[Name, tuple[Name | None, Array]] = {
        name: (None, value) for name, value in graph.constants.items() if not value.ndim
    }
    known |= {port.name: (port.name, BYTES) for port in graph.inputs if port.dtype.itemsize == 1}
    nodes, budget, computed = [], Budget(DEFAULT_MAX_BYTES), set[Name]()
    for node in graph.nodes:
        roots = {known[name][0] for name in node.inputs if name in known} - {None}
        tabulates = isinstance(node.op, Elementwise) and all(name in known for name in node.inputs)
        # A table that alone reads a kernel's result will be fused into it, so later ones start anew.
        fuses = node.dtype == UINT8 and all(
            n in computed and graph.uses[n] == 1 for n in node.inputs
        )
        if tabulates and len(roots) <= 1 and not fuses:
            c = Context(0, node.dtype, 1, "a table", budget)
            (table,) = evaluated(node.op, c, [known[name][1] for name in node.inputs])
            root, _ = known[node.output] = next(iter(roots), None), table
            if roots and node.dtype == UINT8:
                op = Identity() if np.array_equal(table, BYTES) else Lookup(table)
                node = node.becomes(op, root)
        elif node.dtype == UINT8:
            known[node.output] = node.output, BYTES
            if not tabulates or len(roots) > 1:
                computed.add(node.output)
        nodes.append(node)
    return graph.rebuilt(nodes)
