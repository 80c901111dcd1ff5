"""Folds batch normalisation, and any scale or shift by channel, into the weights before it."""

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..graph import BINARY, WEIGHTED, Graph, Node, ranks

ONE, ZERO = np.ones(1, FLOAT32), np.zeros(1, FLOAT32)
SMALLEST_NORMAL = np.finfo(FLOAT32).smallest_normal


def fold_normalisation(graph: Graph) -> Graph:
    least = ranks(graph)

    def affine(layer: Node, node: Node) -> tuple[Array, Array] | None:
        """`node` as a scale and a shift of the layer's channels."""
        channels, conv = len(layer.attrs["weight"]), layer.op == "Conv"
        if node.op == "Normalise":
            fits = (conv or layer.attrs.get("matrix")) and len(node.attrs["scale"]) == channels
            return (node.attrs["scale"], node.attrs["shift"]) if fits else None
        if node.op not in BINARY:
            return None
        first = node.inputs[0] == layer.output
        value = graph.constants.get(node.inputs[first])
        if value is None or value.ndim > max(least[layer.output], 1):
            return None
        by_channel = (1, 1, 1, *value.shape)[-3 if conv else -1] == value.size == channels
        if not (by_channel or value.size == 1) or (node.op == "Div" and not first):
            return None
        value = value.ravel()
        if ((value != 0) & (np.abs(value) < SMALLEST_NORMAL)).any():  # the layer would flush it
            return None
        if node.op == "Sub":
            return (ONE, -value) if first else (-ONE, value)
        return {"Add": (ONE, value), "Mul": (value, ZERO), "Div": (1 / value, ZERO)}[node.op]

    def merge(layer: Node, node: Node) -> Node | None:
        if layer.op not in WEIGHTED or layer.dtype != FLOAT32:
            return None
        found = affine(layer, node)
        # Infinity times a weight of zero would spread NaN.
        if found is None or not all(np.isfinite(part).all() for part in found):
            return None
        (scale, shift), weight, bias = found, layer.attrs["weight"], layer.attrs["bias"]
        if scale is not ONE:
            weight = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
        bias = np.zeros(len(weight), FLOAT32) if bias is None else bias
        return layer.having(weight=weight, bias=bias * scale + shift)

    return graph.absorbing(merge)
