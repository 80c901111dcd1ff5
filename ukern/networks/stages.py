"""Nodes in the terms of the planners: elementwise maps, and the stages of a chain."""

from collections.abc import Mapping

from ..core.arrays import UINT8
from ..core.builder import Builder
from ..core.views import Shape, View
from ..steps import maps
from ..steps.convolutions import convolution
from ..steps.elementwise import Map
from ..steps.epilogue import Activation, clamping
from ..steps.fusion import fused
from ..steps.layers import Image, Layer, mapping
from ..steps.pooling import pooling
from ..steps.window import Window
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
    return view.as_strided(
        shape[:at] + (1,) * missing + shape[at:], strides[:at] + (step,) * missing + strides[at:]
    )


def mean_layer(node: Node, kernel: tuple[int, int], image: Image) -> Layer:
    return pooling(
        "average", Window(kernel), image, node.dtype, node.attrs.get("quants"), node.label
    )


def _layer(b: Builder, node: Node, image: Image) -> Layer:
    attrs = node.attrs
    if node.op == "Mean":
        down, across = (image[axis - 2] if axis in attrs["axes"] else 1 for axis in (2, 3))
        return mean_layer(node, (down, across), image)
    window = attrs.get("geometry", Window())
    if "filter" in attrs:
        activation = (
            Activation("hardswish") if "hard_swish" in attrs else clamping(attrs.get("clamp"))
        )
        return convolution(b, attrs["filter"], window, image, node.dtype, activation, node.label)
    kind = "max" if node.op == "MaxPool" else "average"
    return pooling(kind, window, image, node.dtype, attrs.get("quants"), node.label)


def as_layers(
    b: Builder, run: Run, image: Image, shapes: Mapping[Name, Shape], views: Mapping[Name, View]
) -> list[Layer]:
    layers: list[Layer] = []
    running = run.source
    for node in run.nodes:
        if node.op in ("Mean", "Dense") or "geometry" in node.attrs:
            layers.append(_layer(b, node, image))
        elif len(node.inputs) == 1:
            layers.append(mapping(as_map(node), image, node.dtype, label=node.label))
        else:
            first = node.inputs[0] != running
            other = views[node.inputs[not first]]
            other = other.broadcast((1,) * (len(shapes[running]) - len(other.shape)) + other.shape)
            other = as_image(other, run.channels)
            layers.append(mapping(as_map(node), image, node.dtype, other, first, node.label))
        running, image = node.output, layers[-1].shape
    return fused(layers)
