"""Adds the steps of a concrete graph to a program."""

from collections.abc import Callable, Sequence
from math import prod

from ..core.arrays import UINT8
from ..core.builder import Builder
from ..core.views import DType, Shape, View
from ..steps import maps
from ..steps.chains import chain
from ..steps.elementwise import elementwise
from ..steps.epilogue import Epilogue
from ..steps.products import multiply
from ..steps.products.operands import Operand
from ..steps.relayout import relayout, staged
from ..steps.softmax import softmax
from .borders import pad
from .graph import ELEMENTWISE, Node
from .placement import Placement, aliased, coincide, memory_order, ordered_temporary, reshaped
from .runs import CHANNELS_FIRST, Run, find_runs
from .shapes import Concrete
from .stages import NHWC, as_image, as_layers, as_map, mean_layer


def lower(b: Builder, concrete: Concrete, inputs: Sequence[View], outputs: Sequence[View]) -> None:
    graph, p = concrete.graph, Placement(b, concrete, outputs)
    b.flush_subnormals = True
    for port, view in zip(graph.inputs, inputs, strict=True):
        if graph.uses[port.name]:
            b.label = port.name
            p.hold(port.name, _converted(b, view, port.dtype))
    for run in find_runs(concrete):
        last = run.nodes[-1]
        b.label = last.label
        if 0 in concrete.shapes[last.output]:
            p.make(last)
        elif run.channels:
            _chain(b, p, run)
        else:
            lowering = _elementwise if last.op in ELEMENTWISE else LOWERINGS[last.op]
            lowering(b, p, last, *[p.views[name] for name in last.inputs])
        p.done(run.nodes)
    for port, name, output in zip(graph.outputs, graph.results, outputs, strict=True):
        if not coincide(p.views[name], output):
            b.label = port.name
            relayout(b, p.views[name], output._replace(dtype=p.views[name].dtype))
    b.label = ""


def _converted(b: Builder, view: View, dtype: DType) -> View:
    if dtype.itemsize == 1:
        return view._replace(dtype=UINT8)  # the graph starts by moving int8 up
    if view.dtype == dtype:
        return view
    converted = ordered_temporary(b, view.shape, dtype, memory_order(view))
    if view.dtype.itemsize == dtype.itemsize:  # only the byte order differs
        relayout(b, view, converted)
        return converted
    native = view if view.dtype.isnative else staged(b, view)
    elementwise(b, maps.convert(native.dtype, dtype), converted, native)
    if native is not view:
        b.release(native)
    return converted


def _chain(b: Builder, p: Placement, run: Run) -> None:
    target = p.make(run.nodes[-1], NHWC if run.channels == CHANNELS_FIRST else None)
    source, target = (as_image(view, run.channels) for view in (p.views[run.source], target))
    b.label = ""  # the stages have their own
    _, height, width, channels = source.shape
    chain(b, as_layers(b, run, (height, width, channels), p.shapes, p.views), source, target)


def _elementwise(b: Builder, p: Placement, node: Node, *inputs: View) -> None:
    largest = max(inputs, key=lambda view: view.nbytes).broadcast(p.shapes[node.output])
    elementwise(b, as_map(node), p.make(node, memory_order(largest)), *inputs)


def _move(b: Builder, p: Placement, node: Node, x: View) -> None:
    """Transpose and Reshape."""
    shape = p.shapes[node.output]
    p.hold(node.output, aliased(node, x, shape) or _copied(b, x, shape))


def _copied(b: Builder, x: View, shape: Shape) -> View:
    copy = reshaped(staged(b, x), shape)
    assert copy, "a dense array takes any shape"
    return copy


def _mean(b: Builder, p: Placement, node: Node, x: View) -> None:
    """Over any axes, as a pool: they become the width, and the axes inside them the channels."""
    axes, order = node.attrs["axes"], memory_order(x)
    kept = [axis for axis in order if axis not in axes]
    innermost = max(map(order.index, axes), default=0)
    outer = [axis for axis in kept if order.index(axis) < innermost]
    inner = kept[len(outer) :]
    if prod([x.shape[axis] for axis in inner]) == 1:
        outer, inner = [], kept
    parts: list[list[int]] = [outer, [], [axis for axis in order if axis in axes], inner]
    order = [axis for part in parts for axis in part]
    images, _, width, channels = shape = tuple([prod([x.shape[a] for a in part]) for part in parts])
    x = x.transposed(order)
    source = reshaped(x, shape) or _copied(b, x, shape)
    result = ordered_temporary(b, p.shapes[node.output], node.dtype, order)
    target = reshaped(p.hold(node.output, result).transposed(order), (images, 1, 1, channels))
    assert target, "a dense array takes any shape"
    chain(b, [mean_layer(node, (1, width), (1, width, channels))], source, target)
    if source.ref != x.ref:
        b.release(source)


def _softmax(b: Builder, p: Placement, node: Node, x: View) -> None:
    order = sorted(memory_order(x), key=lambda axis: axis == node.attrs["axis"])
    softmax(b, x.transposed(order), p.make(node, order).transposed(order))


def _with_axis(view: View, at: int) -> View:
    shape, strides = view.shape, view.strides
    return view.as_strided(
        (*shape[:at], 1, *shape[at:]), (*strides[:at], view.dtype.itemsize, *strides[at:])
    )


def _matmul(b: Builder, p: Placement, node: Node, left: View, right: View) -> None:
    out = p.make(node)
    if len(right.shape) == 1:
        right, out = _with_axis(right, 1), _with_axis(out, len(out.shape))
    if len(left.shape) == 1:
        left, out = _with_axis(left, 0), _with_axis(out, len(out.shape) - 1)
    multiply(b, Operand(left), Operand(right.mT), out, Epilogue())


def _concat(b: Builder, p: Placement, node: Node, *parts: View) -> None:
    axis, start = node.attrs["axis"], 0
    target = p.make(node, memory_order(max(parts, key=lambda view: view.nbytes)))
    for part in parts:
        relayout(b, part, target.sliced(axis, start, start + part.shape[axis]))
        start += part.shape[axis]


def _pad(b: Builder, p: Placement, node: Node, x: View) -> None:
    pad(b, node, x, p.make(node, memory_order(x)))


LOWERINGS: dict[str, Callable[..., None]] = {
    "Transpose": _move,
    "Reshape": _move,
    "Mean": _mean,
    "Softmax": _softmax,
    "MatMul": _matmul,
    "Concat": _concat,
    "Pad": _pad,
}
