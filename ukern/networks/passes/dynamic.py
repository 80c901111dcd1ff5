"""Joins what a dynamically quantised file spells out around each integer product."""

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..graph import Graph
from ..nodes import Node
from ..operators.dynamic import IntegerLayer
from ..operators.views import Identity
from ..patterns import Const, Match, Op, Rule, rewrite
from ..tensors import Name


def _by_output(m: Match, name: str) -> Array | None:
    """A constant as a vector, if it is one number or has one for each output of the layer."""
    layer, value = m.op("layer", IntegerLayer), m.known.values[m[name]]
    along = (1, 1, 1, *value.shape)[layer.channel_axis] == value.size == layer.outputs
    fits = value.ndim <= max(m.graph.ranks[m["layer"]], 1) and (along or value.size == 1)
    return np.ascontiguousarray(value).ravel() if fits and value.dtype == FLOAT32 else None


def _scaled(m: Match) -> Node | None:
    """The input's scale must be known to be one number, as that of DynamicQuantizeLinear is."""
    node, scales = m.producer("layer"), _by_output(m, "scales")
    source = m.producers.get(node.inputs[0])
    if scales is None or not (source and source.op.measures):
        return None
    if source.outputs[1] != m["scale"] or len(node.inputs) > 2:
        return None
    scaled = m.node.becomes(node.op.having(scales=scales), *node.inputs, m["scale"])
    return scaled._replace(label=node.label)


def _biased(m: Match) -> Node | None:
    node, layer, bias = m.producer("layer"), m.op("layer", IntegerLayer), _by_output(m, "bias")
    if bias is None or layer.scales is None or layer.bias is not None:
        return None
    biased = layer.having(bias=np.full(layer.outputs, bias))
    return m.node.becomes(biased, *node.inputs)._replace(label=node.label)


LAYER = Op(IntegerLayer, name="layer", sole=True)
SCALES = Op("Mul", "scale", Const("scales"))
RULES = [
    Rule(Op("Mul", Op("Cast", LAYER, sole=True), SCALES), _scaled),
    Rule(Op("Add", LAYER, Const("bias")), _biased),
]


def fuse_dynamic(graph: Graph) -> Graph:
    """Also quantises each tensor once, for all its readers."""
    if not any(op.measures for op in graph.kinds):
        return graph
    nodes: list[Node] = []
    first: dict[Name, Node] = {}
    for node in graph.nodes:
        if node.op.measures and first.setdefault(node.inputs[0], node) != node:
            twins = zip(first[node.inputs[0]].outputs, node.outputs, strict=True)
            nodes += [Node(Identity(), (old,), (new,)) for old, new in twins]
        else:
            nodes.append(node)
    return rewrite(graph.rebuilt(nodes), RULES)
