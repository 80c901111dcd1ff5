"""Replaces each layer's weight and bias by a packed filter, which every input shape then shares."""

from collections.abc import Hashable
from functools import cache

from ...core.arrays import Array, address
from ...core.choices import Chooser
from ...core.methods import DEFAULT_METHOD, Method
from ...core.pages import Block
from ...core.target import Target
from ...steps.convolutions import pack_filter, unpack_filter
from ...steps.filters import Filter, Weights
from ..bounds import DEFAULT_MAX_BYTES
from ..graph import Graph
from ..nodes import Node
from ..operators.weighted import NO_WEIGHT, Weighted
from ..patterns import Match, Op, Rule, rewrite
from ..tensors import dequantised

LAYER = Op(Weighted, "x", name="layer")


def _identity(array: Array | None) -> Hashable:
    return None if array is None else (address(array), array.shape, array.strides, array.dtype)


def pack_weights(
    graph: Graph,
    target: Target | None = None,
    method: Method = DEFAULT_METHOD,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> Graph:
    """The filters lie in one block, in the order of their layers. Tied weights share a filter."""
    weights = [dequantised(node.op.weight) for node in graph.nodes if isinstance(node.op, Weighted)]
    size = sum({_identity(weight): weight.nbytes for weight in weights}.values())
    block = Block(size)
    may_grow = 10 * size <= max_bytes  # fivefold, and as much again for a call
    made: dict[Hashable, Filter] = {}
    machine = Chooser(target=target)

    def packed(m: Match) -> Node:
        op = m.op("layer", Weighted)
        weight, bias = dequantised(op.weight), None if op.bias is None else dequantised(op.bias)
        rest = op.groups, op.quants, op.window.unpadded()
        if (key := (_identity(weight), _identity(bias), *rest)) not in made:
            chooser = Chooser(machine.settings, target=machine.target)
            made[key] = pack_filter(
                Weights(weight, bias, *rest, method=method, may_grow=may_grow), chooser, block.take
            )
        return m.node.becomes(op.having(weight=NO_WEIGHT, bias=None, filter=made[key]), m["x"])

    return rewrite(graph, [Rule(LAYER, packed)])


def unpack_weights(graph: Graph) -> Graph:
    """The graph that was packed."""
    plain = cache(unpack_filter)

    def unpacked(m: Match) -> Node:
        op = m.op("layer", Weighted)
        weights = plain(op.filter)
        op = op.having(weight=weights.values, bias=weights.bias, filter=None)
        return m.node.becomes(op, m["x"])

    return rewrite(graph, [Rule(LAYER, unpacked)])


def filters(graph: Graph) -> list[Filter]:
    """Those of a packed graph, each once."""
    found = [node.op.filter for node in graph.nodes if isinstance(node.op, Weighted)]
    return list(dict.fromkeys(filter(None, found)))
