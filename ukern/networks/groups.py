"""Finds the nodes of a shaped graph that run together, as the layers of one chain."""

from dataclasses import dataclass

from .graph import ShapedGraph
from .nodes import EITHER, IMAGES, ROWS, Node
from .tensors import Name

# What may come before each kind of layer. A dense layer is a product of its own, and starts a group.
JOINS: dict[str | None, set[str]] = {EITHER: {IMAGES, ROWS, EITHER}, IMAGES: {IMAGES, EITHER}}


@dataclass
class FusionGroup:
    """Each node takes the result of the one before, and nothing else uses that result."""

    nodes: list[Node]
    source: Name
    takes: str | None  # IMAGES, ROWS or EITHER; None for a lone node that is no layer
    depth: int = 0  # its layers that are not elementwise


def find_groups(shaped: ShapedGraph) -> list[FusionGroup]:
    """The longest groups, in an order in which each finds its inputs made."""
    graph, shapes = shaped
    groups: dict[Name, FusionGroup] = {}  # by their results so far, in the order of those
    for node in graph.nodes:
        shape = shapes[node.output]
        takes = node.op.layer_input(len(shape))
        # An operand that is broadcast cannot be the running tensor of a chain.
        whole = [name for name in node.inputs if takes != EITHER or shapes[name] == shape]
        sole = [name for name in whole if name in groups and graph.uses[name] == 1]
        if before := [name for name in sole if groups[name].takes in JOINS.get(takes, ())]:
            group = groups.pop(max(before, key=lambda n: (groups[n].depth, len(groups[n].nodes))))
        else:
            group = FusionGroup([], (*whole, *node.inputs, "")[0], takes if whole else ROWS)
        group.nodes.append(node)
        if takes != EITHER:
            group.takes, group.depth = takes, group.depth + 1
        groups[node.output] = group
    return list(groups.values())
