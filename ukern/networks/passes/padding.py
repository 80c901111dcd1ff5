"""Folds zero padding into the convolution after it. It runs on a shaped graph, since pads are
often computed from the image's size."""

from ..graph import Graph
from ..nodes import Node
from ..operators.conv import Conv
from ..operators.pad import Pad
from ..patterns import Match, Op, Rule, rewrite


def _folded(m: Match) -> Node | None:
    conv, pad = m.op("conv", Conv), m.op("pad", Pad)
    zero = conv.quants.input.zero_point if conv.quants else 0
    images, channels, (top, bottom), (left, right) = pad.widths
    extra = top, left, bottom, right
    if pad.mode != "constant" or pad.fill != zero or any(images + channels) or min(extra) < 0:
        return None
    padding = tuple(a + b for a, b in zip(conv.window.padding, extra, strict=True))
    return m.node.becomes(conv.having(window=conv.window._replace(padding=padding)), m["x"])  # type: ignore[arg-type]


def fold_padding(graph: Graph) -> Graph:
    return rewrite(graph, [Rule(Op(Conv, Op(Pad, "x", name="pad"), name="conv"), _folded)])
