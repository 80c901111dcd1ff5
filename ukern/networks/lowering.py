"""Adds the steps of a shaped graph to a program."""

from collections.abc import Callable, Sequence

from ..core.arrays import FLOAT32, UINT8
from ..core.builder import Builder
from ..core.sizes import is_free, typical
from ..core.views import DType, View
from ..steps import maps
from ..steps.chains import chain, chain_of_free_size
from ..steps.convolutions.gemm import dense
from ..steps.elementwise import elementwise
from ..steps.fusion import fused
from ..steps.layers import Image, Layer
from ..steps.relayout import relayout, staged
from .graph import ShapedGraph
from .groups import FusionGroup, find_groups
from .joins import find_parts
from .nodes import BOUNDS, IMAGES, ROWS
from .placement import Placement, Site, coincide, memory_order, ordered_temporary, with_rank
from .tensors import Name, computed

NHWC = 0, 2, 3, 1


def lower(b: Builder, shaped: ShapedGraph, inputs: Sequence[View], outputs: Sequence[View]) -> None:
    graph, shapes = shaped
    constants = {name: b.shared(value) for name, value in graph.constants.items()}
    p = Placement(b, shapes, graph.uses, _homes(shaped, outputs), find_parts(shaped), constants)
    b.flush_subnormals = True
    if any(op.measures for op in graph.kinds):
        p.hold(BOUNDS, b.temporary((2,), FLOAT32))
    for port, view in zip(graph.inputs, inputs, strict=True):
        if graph.uses[port.name]:
            b.label = port.name
            p.hold(port.name, _converted(b, view, computed(port.dtype)))
    for group in find_groups(shaped):
        last = group.nodes[-1]
        b.label, site = last.label, Site(b, p, last.inputs, last.outputs, last.dtypes)
        if all(0 in shapes[name] for name in last.outputs):
            for output in range(len(last.outputs)):
                site.make(output=output)
        elif group.takes:
            (_lower_images if group.takes == IMAGES else _lower_rows)(site, group)
        else:
            last.op.lower(site, *[p.views[name] for name in last.inputs])
        p.done([name for node in group.nodes for name in node.inputs], last.outputs)
    for port, name, target in zip(graph.outputs, graph.results, outputs, strict=True):
        if not coincide(p.views[name], target):
            b.label = port.name
            relayout(b, p.views[name], target._replace(dtype=p.views[name].dtype))
    b.label = ""


def _homes(shaped: ShapedGraph, outputs: Sequence[View]) -> dict[Name, View]:
    """The outputs' memory, for the results and for what they are views of."""
    graph, shapes = shaped
    homes = dict(zip(graph.results, outputs, strict=True))
    for node in reversed(graph.nodes):
        home = homes.get(node.output)
        if home and node.inputs and (before := node.op.input_view(home, shapes[node.inputs[0]])):
            homes.setdefault(node.inputs[0], before)
    return homes


def _converted(b: Builder, view: View, dtype: DType) -> View:
    if dtype.itemsize == 1:
        return view._replace(dtype=UINT8)  # the graph's first step adds 128 to int8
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


def _layers(
    site: Site, group: FusionGroup, image: Image, laid_out: Callable[[View, Image], View]
) -> list[Layer]:
    """Fused. `laid_out` prepares the second operand of a layer that gives such an image."""
    layers, running = [], group.source
    for node in group.nodes:
        layer = node.op.layer(site.b, node, image)
        if node.op.takes == ROWS:
            layer = layer._replace(
                operands=tuple(map(site.placement.views.__getitem__, node.inputs[1:]))
            )
        elif len(node.inputs) == 2:
            first = node.inputs[0] != running
            other = laid_out(site.placement.views[node.inputs[not first]], image)
            layer = layer._replace(other=other, other_first=first)
        layers.append(layer)
        running, image = node.output, layer.shape
    return fused(layers)


def _lower_images(site: Site, group: FusionGroup) -> None:
    def laid_out(view: View, image: Image) -> View:
        view = with_rank(view, 4).transposed(NHWC)
        return view.broadcast((view.shape[0], *image))

    source, target = site.placement.views[group.source].transposed(NHWC), site.make(NHWC)
    _, height, width, channels = source.shape
    layers = _layers(site, group, (height, width, channels), laid_out)
    site.b.label = ""  # the layers have their own
    (chain_of_free_size if is_free(height, width) else chain)(
        site.b, layers, source, target.transposed(NHWC)
    )


def _lower_rows(site: Site, group: FusionGroup) -> None:
    """Perhaps a dense layer, then elementwise ones, which work in place on its result."""
    b, inputs = site.b, [site.placement.views[name] for name in group.nodes[0].inputs]
    largest = max(inputs, key=lambda view: typical(view.nbytes))
    y = site.make(None if group.depth else memory_order(largest.broadcast(site.shape())))
    x, y = (with_rank(view, 3) for view in (site.placement.views[group.source], y))
    for layer in _layers(site, group, (1, 1, x.shape[-1]), lambda v, _: v.broadcast(y.shape)):
        b.label = layer.label
        (dense if layer.filter else layer.algorithm.lower)(b, layer, x, y)
        x = y
