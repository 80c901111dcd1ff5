"""Gives constants of one element rank 0, so that later passes need not ask how they broadcast."""

from ...core.arrays import Array
from ..graph import BINARY, Graph, Name, ranks


def squeeze_scalars(graph: Graph) -> Graph:
    least, nodes = ranks(graph), []
    scalars: dict[Name, Array] = {}
    for node in graph.nodes:
        if node.op in BINARY:
            inputs = list(node.inputs)
            for i, name in enumerate(node.inputs):
                value = graph.constants.get(name)
                if value is not None and value.size == 1 and 0 < value.ndim <= least[inputs[1 - i]]:
                    inputs[i] = name, "scalar"
                    scalars[inputs[i]] = value.reshape(())
            node = node._replace(inputs=tuple(inputs))
        nodes.append(node)
    return graph.rebuilt(nodes, scalars) if scalars else graph
