"""Groups a concrete graph's nodes into runs: chains of layers, and the nodes that stand alone."""

from dataclasses import dataclass

from .graph import ELEMENTWISE, Name, Node
from .shapes import Concrete

CHANNELS_FIRST, CHANNELS_LAST = "first", "last"


@dataclass
class Run:
    """Each node takes the result of the one before, and nothing else uses that result."""

    nodes: list[Node]
    source: Name
    channels: str = ""  # where its layers have their channels; empty if it has no layer


def _channels(node: Node, rank: int) -> str | None:
    """Where a layer has its channels, "" if it does not care, and None if no chain can hold it."""
    if "geometry" in node.attrs:
        return CHANNELS_FIRST
    if node.op == "Mean":
        return CHANNELS_FIRST if rank == 4 and {*node.attrs["axes"]} <= {2, 3} else None
    if node.op == "Dense":
        return CHANNELS_LAST
    return "" if node.op in ELEMENTWISE - {"Quantise", "Dequantise"} else None


def find_runs(concrete: Concrete) -> list[Run]:
    """The longest runs, in an order in which each finds its inputs made."""
    graph, shapes = concrete
    runs: dict[Name, Run] = {}  # by their results so far, in the order of their last nodes
    chainable: set[Name] = set()
    for node in graph.nodes:
        shape = shapes[node.output]
        channels = _channels(node, len(shape))
        # An operand that is broadcast cannot be the running tensor.
        whole = [name for name in node.inputs if channels or shapes[name] == shape]
        if channels is None or not whole:
            runs[node.output] = Run([node], node.inputs[0])
            continue
        before = [
            name
            for name in whole
            if name in chainable
            and graph.uses[name] == 1
            and len({channels, runs[name].channels} - {""}) < 2
        ]
        if before:
            run = runs.pop(
                max(before, key=lambda name: (runs[name].channels, len(runs[name].nodes)))
            )
        else:
            run = Run([], whole[0])
        run.nodes.append(node)
        run.channels = run.channels or channels
        runs[node.output] = run
        chainable.add(node.output)
    return [
        part
        for run in runs.values()
        for part in ([run] if run.channels else [Run([n], n.inputs[0]) for n in run.nodes])
    ]
