"""Nodes in the terms of the planners: elementwise maps, and the stages of a chain."""

from collections.abc import Mapping

from ..core.arrays import UINT8
from ..core.views import Shape, View
from ..steps import maps
from ..steps.elementwise import Map
from ..steps.layers import Apply, Conv, Pool, Stage, Window
from .graph import Name, Node
from .runs import CHANNELS_FIRST, Run

NHWC = 0, 2, 3, 1


def as_map(node: Node) -> Map:
    attrs, clamp = node.attrs, node.attrs.get("clamp")
    match node.op:
        case "Quantise":
            return maps.quantise(attrs["quant"], UINT8)
        case "Dequantise":
            return maps.dequantise(attrs["quant"], UINT8)
        case "Lookup":
            return maps.lookup(attrs["table"])
        case "Clip":
            return maps.clamp(*attrs["clamp"])
        case "HardSigmoid":
            return maps.hard_sigmoid(attrs["alpha"], attrs["beta"])
        case "HardSwish":
            return maps.hard_swish()
        case "Sigmoid":
            return maps.sigmoid()
    if "quants" not in attrs:
        return maps.binary(node.op.lower(), clamp)
    a, b, out = attrs["quants"]
    return maps.qadd(UINT8, a, b, out, clamp) if node.op == "Add" else maps.qmul(UINT8, a, b, out)


def as_image(view: View, channels: str) -> View:
    """As (N, H, W, C). A view that is to be broadcast must already have its partner's rank."""
    if channels == CHANNELS_FIRST:
        return view.transposed(NHWC)
    at, missing = min(1, len(view.shape) - 1), 4 - len(view.shape)
    shape, strides, step = view.shape, view.strides, view.shape[at] * view.strides[at]
    return view.laid(
        shape[:at] + (1,) * missing + shape[at:], strides[:at] + (step,) * missing + strides[at:]
    )


def mean_stage(node: Node, height: int, width: int) -> Pool:
    return Pool(
        "average", Window((height, width)), quants=node.attrs.get("quants"), label=node.label
    )


def _layer(node: Node, shape: Shape) -> Stage:
    attrs = node.attrs
    if node.op == "Mean":
        return mean_stage(node, *[shape[axis] if axis in attrs["axes"] else 1 for axis in (2, 3)])
    window = Window(*attrs["geometry"][:4]) if "geometry" in attrs else Window()
    if "filter" in attrs:
        return Conv(attrs["filter"], window, attrs.get("clamp"), "hard_swish" in attrs, node.label)
    kind = "max" if node.op == "MaxPool" else "average"
    return Pool(kind, window, attrs["geometry"].counted, attrs.get("quants"), node.label)


def as_stages(run: Run, shapes: Mapping[Name, Shape], views: Mapping[Name, View]) -> list[Stage]:
    stages: list[Stage] = []
    running = run.source
    for node in run.nodes:
        if node.op in ("Mean", "Dense") or "geometry" in node.attrs:
            stages.append(_layer(node, shapes[running]))
        elif len(node.inputs) == 1:
            stages.append(Apply(as_map(node), label=node.label))
        else:
            first = node.inputs[0] != running
            other = views[node.inputs[not first]]
            other = other.broadcast((1,) * (len(shapes[running]) - len(other.shape)) + other.shape)
            stages.append(Apply(as_map(node), as_image(other, run.channels), first, node.label))
        running = node.output
    return stages
