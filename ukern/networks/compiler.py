"""Plans one call of a network: checks its arrays and its memory, then lowers it."""

from collections.abc import Sequence
from typing import NamedTuple

from ..calls import CallBuilder
from ..core.methods import DEFAULT_METHOD, Method
from ..core.target import Target
from ..core.views import Shape, View
from .batches import batched_tensors, chunk_length, lower_chunks, shortened
from .bounds import Budget
from .graph import Graph, ShapedGraph
from .inputs import check
from .lowering import lower
from .passes import optimise_shaped
from .passes.packing import pack_weights, packed_bytes
from .shaping import with_shapes
from .tensors import Name


class Network(NamedTuple):
    graph: Graph  # with its weights packed
    weight_bytes: int
    max_bytes: int
    method: Method = DEFAULT_METHOD


def packed_network(
    optimised: Graph, max_bytes: int, method: Method, target: Target | None = None
) -> Network:
    """For this machine, unless there is a target."""
    graph = pack_weights(optimised, target, method, max_bytes)
    held = packed_bytes(graph) + sum(constant.nbytes for constant in graph.constants.values())
    return Network(graph, held, max_bytes, method)


class Sized(NamedTuple):
    shaped: ShapedGraph
    batched: set[Name]  # empty if the batch runs whole
    chunk: int
    constant_bytes: int  # of the constants that these shapes call for
    budget: Budget  # with the weights, those constants and the outputs spent


def sized(target: Target, network: Network, inputs: Sequence[Shape]) -> Sized:
    """The network for inputs of these shapes. Raises if they do not suit it, or `max_bytes`."""
    budget = Budget(network.max_bytes, network.weight_bytes)
    graph, shapes = with_shapes(network.graph, inputs, budget)
    shaped = largest = optimise_shaped(ShapedGraph(graph, shapes))
    made = shaped.graph.constants.keys() - network.graph.constants.keys()
    constant_bytes = sum(graph.constants[name].nbytes for name in made)
    budget.spend("the constants for these shapes", [constant_bytes])
    for port, name in zip(graph.outputs, graph.results, strict=True):
        budget.spend(f"the output {port.name!r}", shapes[name], port.dtype.itemsize)
    batched, chunk = batched_tensors(shaped), 0
    if batched:
        chunk = chunk_length(target, shaped, batched, network.weight_bytes)
        largest = shortened(shaped, batched, chunk)
        batched = batched if chunk < inputs[0][0] else set()
    for node in shaped.graph.nodes:
        for name, dtype in zip(node.outputs, node.dtypes, strict=True):
            if name not in graph.results:
                budget.check(f"the result of {node.label!r}", largest.shapes[name], dtype.itemsize)
    return Sized(shaped, batched, chunk, constant_bytes, budget)


def compile_call(b: CallBuilder, network: Network, by_name: bool, *inputs: View) -> None:
    graph, b.may_round = network.graph, network.method.may_round
    b.constants.templates = {}
    for port, view in zip(graph.inputs, inputs, strict=True):
        check(port, view)
    shapes = [view.shape for view in inputs]
    shaped, batched, chunk, constant_bytes, budget = sized(b.target, network, shapes)
    outputs = [
        b.output(shaped.shapes[name], port.dtype)
        for port, name in zip(graph.outputs, shaped.graph.results, strict=True)
    ]
    if batched and not b.staging:
        lower_chunks(b, shaped, batched, chunk, [*inputs, *outputs])
    else:
        lower(b, shaped, inputs, outputs)
    b.constants.own_bytes += constant_bytes
    threads = max([step.threads for step in b.steps], default=1)
    budget.check("its workspace", [b.arena.size + threads * b.scratch_bytes])
    if by_name:
        names = [port.name for port in graph.outputs]
        b.wrap = lambda arrays: dict(zip(names, arrays, strict=True))
    elif len(outputs) > 1:
        b.wrap = tuple
