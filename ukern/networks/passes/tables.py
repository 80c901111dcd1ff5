"""Makes one table of every elementwise subgraph that leads from one 8-bit tensor to another."""

import numpy as np

from ...core.arrays import UINT8, Array
from ..bounds import DEFAULT_MAX_BYTES, Budget
from ..graph import Graph
from ..nodes import Context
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
    if not any(node.dtype == UINT8 for node in graph.nodes):
        return graph
    nodes, budget, computed = [], Budget(DEFAULT_MAX_BYTES), set[Name]()
    for node in graph.nodes:
        inputs = [known[name] for name in node.inputs if name in known]
        roots, is_bytes = {root for root, _ in inputs} - {None}, node.dtype == UINT8
        if len(inputs) < len(node.inputs) or len(roots) > 1 or not isinstance(node.op, Elementwise):
            computed.add(node.output)
        # A table that alone reads a kernel's result will be fused into it, so later ones start anew.
        elif not (is_bytes and all(n in computed and graph.uses[n] == 1 for n in node.inputs)):
            c = Context(0, node.dtype, 1, "a table", budget)
            table = np.asarray(node.op.evaluate(c, *[values for _, values in inputs]), node.dtype)
            root, _ = known[node.output] = next(iter(roots), None), table
            if roots and is_bytes:
                op = Identity() if np.array_equal(table, BYTES) else Lookup(table)
                node = node.becomes(op, root)
        if is_bytes:
            known.setdefault(node.output, (node.output, BYTES))
        nodes.append(node)
    return graph.rebuilt(nodes)
