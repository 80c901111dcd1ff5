"""Folds zero padding into the convolution after it. It runs on a concrete graph, since pads are
often computed from the image's size."""

from ..graph import Graph, Node


def _folded(graph: Graph, conv: Node) -> Node:
    pad = graph.producers.get(conv.inputs[0])
    if not pad or pad.op != "Pad" or pad.attrs["mode"] != "constant":
        return conv
    zero = conv.attrs["quants"][0].zero_point if "quants" in conv.attrs else 0
    images, channels, (top, bottom), (left, right) = pad.attrs["widths"]
    extra = top, left, bottom, right
    if pad.attrs["value"] != zero or any(images + channels) or min(extra) < 0:
        return conv
    geometry = conv.attrs["geometry"]
    padding = tuple(a + b for a, b in zip(geometry.padding, extra, strict=True))
    return conv.having(geometry=geometry._replace(padding=padding))._replace(inputs=pad.inputs)


def fold_padding(graph: Graph) -> Graph:
    if not any(node.op == "Pad" for node in graph.nodes):
        return graph
    return graph.rebuilt(_folded(graph, n) if n.op == "Conv" else n for n in graph.nodes)
