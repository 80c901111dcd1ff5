"""Readies the layers that have block weights: folds their bias, and rounds their inputs where allowed."""

import numpy as np

from ...core.arrays import FLOAT32, UINT8
from ...core.methods import Method
from ...steps.products.blockwise import Rounding
from ..graph import Graph
from ..nodes import Node
from ..operators.blockwise import BlockDense, RoundRows
from ..patterns import Const, Match, Op, Rule, rewrite
from ..tensors import Name
from .folding import has_subnormals


def _biased(m: Match) -> Node | None:
    layer, value = m.op("layer", BlockDense), m.known.values[m["value"]]
    by_column = value.shape[-1:] == (value.size,) == (layer.layout.n,)
    if layer.bias is not None or not by_column or value.ndim > max(m.graph.ranks[m["layer"]], 1):
        return None
    if has_subnormals(value):
        return None
    biased = layer.having(bias=np.array(value.ravel(), FLOAT32))
    return m.node.becomes(biased, m["x"])._replace(label=m.producer("layer").label)


BIAS = [Rule(Op("Add", Op(BlockDense, "x", name="layer", sole=True), Const("value")), _biased)]


def round_inputs(graph: Graph, method: Method) -> Graph:
    """Layers that share an input share its rounding."""
    made: dict[tuple[Name, Rounding], Name] = {}

    def rounded(m: Match) -> list[Node] | None:
        layer, nodes = m.op("layer", BlockDense), []
        if layer.rounded or not (layer.may_round or method.may_quantise):
            return None
        if (key := (m["x"], Rounding.of(layer.layout))) not in made:
            nodes.append(m.node.part("rounded", RoundRows(key[1]), m["x"], dtype=UINT8))
            made[key] = nodes[0].output
        return [*nodes, m.node.becomes(layer.having(rounded=True), made[key])]

    return rewrite(graph, [Rule(Op(BlockDense, "x", name="layer"), rounded)])
