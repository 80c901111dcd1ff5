"""Cuts a batch into chunks that fit the caches, where its items do not depend on each other."""

from collections.abc import Sequence
from math import prod

from ..core.builder import Builder
from ..core.program import Job, Step, Work
from ..core.target import Target
from ..core.views import Shape, View, ceil_div
from .graph import ShapedGraph
from .lowering import lower
from .nodes import Node
from .tensors import Name

# Every chunk reads all the weights, so its largest tensor may grow to this part of them.
SHARE_OF_WEIGHTS = 1 / 8


def _keeps_items(node: Node, batched: set[Name], shapes: dict[Name, Shape]) -> bool:
    """The operator must say so, and the batch must stay on the first axis of every tensor."""
    result, names = shapes[node.output], list(node.inputs)
    whole = node.op.whole_input(len(result))
    if whole is not None and names.pop(whole) in batched:
        return False
    inputs = [shapes[name] for name in names]
    for name, shape in zip(names, inputs, strict=True):
        if name in batched:
            if shape[:1] != result[:1] or (len(shape) < len(result) and len(inputs) > 1):
                return False
        elif len(shape) == len(result) and shape[0] != 1:
            return False
    alike = all(shapes[name][:1] == result[:1] for name in node.outputs)
    return alike and node.op.keeps_items(result, *inputs)


def batched_tensors(shaped: ShapedGraph) -> set[Name]:
    """Those whose first axis is the batch. There are none unless the batch can be cut."""
    graph, shapes = shaped
    batch = shapes[graph.inputs[0].name][:1] if graph.inputs else ()
    if batch <= (1,):
        return set()
    batched: set[Name] = {port.name for port in graph.inputs if shapes[port.name][:1] == batch}
    for node in graph.nodes:
        if not batched.isdisjoint(node.inputs):
            if not _keeps_items(node, batched, shapes):
                return set()
            batched.update(node.outputs)
    return batched if batched.issuperset(graph.results) else set()


def chunk_length(target: Target, shaped: ShapedGraph, batched: set[Name], weight_bytes: int) -> int:
    """It does not depend on the threads, and so neither do the results."""
    graph, shapes = shaped
    batch = shapes[graph.inputs[0].name][0]
    largest = 4 * max([prod(shapes[name][1:]) for name in batched])
    most = max(target.caches.l2, int(weight_bytes * SHARE_OF_WEIGHTS)) // max(largest, 1)
    return ceil_div(batch, ceil_div(batch, max(most, 1)))


def shortened(shaped: ShapedGraph, batched: set[Name], length: int) -> ShapedGraph:
    shapes = {n: (length, *s[1:]) if n in batched else s for n, s in shaped.shapes.items()}
    return ShapedGraph(shaped.graph, shapes)


def lower_chunks(
    b: Builder, shaped: ShapedGraph, batched: set[Name], length: int, arrays: Sequence[View]
) -> None:
    """`arrays` are the call's inputs and then its outputs."""
    graph, batch = shaped.graph, arrays[0].shape[0]
    count, inputs = ceil_div(batch, length), len(graph.inputs)
    cut = [name in batched for name in (*[port.name for port in graph.inputs], *graph.results)]
    available = b.most_threads
    busy = batch / (ceil_div(count, available) * available * length)
    threads = min(available, count) if busy >= b.target.costs.chunk_occupancy else 1

    programs = []
    for items in dict.fromkeys((length, batch - (count - 1) * length)):
        inner = b.inner(b.threads if threads == 1 else 1)
        views = [v.sliced(0, 0, items) if own else v for v, own in zip(arrays, cut, strict=True)]
        lower(inner, shortened(shaped, batched, items), views[:inputs], views[inputs:])
        program = inner.finish(len(arrays))
        b.need_scratch(program.workspace_bytes)
        b.nanoseconds += count * program.nanoseconds
        programs.append(program)

    strides = [length * v.strides[0] if own else 0 for v, own in zip(arrays, cut, strict=True)]
    fields = {"program": programs[0].fields(), "count": count, "strides": strides}
    if len(programs) > 1:
        fields["last"] = programs[1].fields()
    kernels = [k for program in programs for step in program.steps for k in step.kernels]
    b.flush_subnormals = True
    job, parts = Job("chunks", fields), programs[0].steps
    b.add(Step("batch", job, count, threads, kernels, Work(), parts=parts))
