"""Folds into a layer the normalisation, scale or shift by channel after it, and the zeros before it."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..graph import Graph
from ..nodes import Node
from ..operators.copies import Pad
from ..operators.normalisation import ChannelAffine
from ..operators.weighted import Conv, Weighted
from ..patterns import Const, Match, Op, Rule, rewrite
from ..tensors import dequantised, is_half, real

ONE, ZERO = np.ones(1, FLOAT32), np.zeros(1, FLOAT32)
SMALLEST_NORMAL = np.finfo(FLOAT32).smallest_normal
LAYER, VALUE = Op(Weighted, "x", name="layer", sole=True), Const("value")


def has_subnormals(value: Array) -> bool:
    """A layer would flush them."""
    return bool(((value != 0) & (np.abs(value) < SMALLEST_NORMAL)).any())


def _folded(m: Match, scale: Array, shift: Array) -> Node | None:
    layer = m.op("layer", Weighted)
    # Infinity times a weight of zero would spread NaN.
    if layer.quants or not (np.isfinite(scale).all() and np.isfinite(shift).all()):
        return None
    weight = layer.weight if scale is ONE else real(layer.weight) * scale.reshape(-1, 1, 1, 1)
    if scale is not ONE and layer.groups == 1 and is_half(half := dequantised(layer.weight).dtype):
        exact, weight = real(weight), real(weight).astype(half)
        if not np.array_equal(exact, weight):
            return None  # the weights stay at 16 bits
    bias = np.zeros(weight.shape[0], FLOAT32) if layer.bias is None else real(layer.bias)
    folded = layer.having(weight=weight, bias=bias * scale + shift)
    return m.node.becomes(folded, m["x"])._replace(label=m.producer("layer").label)


def _normalisation(m: Match) -> Node | None:
    layer, affine = m.op("layer", Weighted), m.op("affine", ChannelAffine)
    fits = layer.rank + layer.channel_axis == 1 and len(affine.scale) == layer.shape[0]
    return _folded(m, affine.scale, affine.shift) if fits else None


def _by_channel(pattern: Op, as_affine: Callable[[Array], tuple[Array, Array]]) -> Rule:
    def replace(m: Match) -> Node | None:
        layer, value = m.op("layer", Weighted), m.known.values[m["value"]]
        by_channel = (1, 1, 1, *value.shape)[layer.channel_axis] == value.size == layer.shape[0]
        if value.ndim > max(m.graph.ranks[m["layer"]], 1) or not (by_channel or value.size == 1):
            return None
        if has_subnormals(value):
            return None
        return _folded(m, *as_affine(value.ravel()))

    return Rule(pattern, replace)


NORMALISATION = (
    Rule(Op(ChannelAffine, LAYER, name="affine"), _normalisation),
    _by_channel(Op("Add", LAYER, VALUE), lambda value: (ONE, value)),
    _by_channel(Op("Sub", LAYER, VALUE), lambda value: (ONE, -value)),
    _by_channel(Op("Sub", VALUE, LAYER), lambda value: (-ONE, value)),
    _by_channel(Op("Mul", LAYER, VALUE), lambda value: (value, ZERO)),
    _by_channel(Op("Div", LAYER, VALUE), lambda value: (1 / value, ZERO)),
)


def _padded(m: Match) -> Node | None:
    conv, pad = m.op("conv", Conv), m.op("pad", Pad)
    zero = conv.quants.input.zero_point if conv.quants else 0
    images, channels, (top, bottom), (left, right) = pad.widths
    extra = top, left, bottom, right
    if pad.mode != "constant" or pad.fill != zero or any(images + channels) or min(extra) < 0:
        return None
    padding = tuple(a + b for a, b in zip(conv.window.padding, extra, strict=True))
    return m.node.becomes(conv.having(window=conv.window._replace(padding=padding)), m["x"])  # type: ignore[arg-type]


def fold_padding(graph: Graph) -> Graph:
    """It runs on a shaped graph, since pads are often computed from the image's size."""
    return rewrite(graph, [Rule(Op(Conv, Op(Pad, "x", name="pad"), name="conv"), _padded)])
