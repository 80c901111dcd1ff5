"""Replaces each layer's weight and bias by a packed filter, which every input shape then shares."""

from collections.abc import Callable, Hashable
from functools import cache

from ...core.arrays import Array, address
from ...core.choices import Chooser
from ...core.methods import DEFAULT_METHOD, Method
from ...core.pages import Block
from ...core.target import Target
from ...steps.convolutions import pack_filter, unpack_filter
from ...steps.filters import Filter, Weights
from ...steps.integer_layers import IntegerFilter, pack_integers
from ...steps.products.codes import Codes, packed_codes
from ..bounds import DEFAULT_MAX_BYTES
from ..graph import Graph
from ..nodes import Node
from ..operators.blockwise import BlockDense, distinct_layers
from ..operators.dynamic import IntegerLayer
from ..operators.weighted import NO_WEIGHT, Weighted
from ..patterns import Match, Op, Rule, rewrite
from ..tensors import dequantised
from .blockwise import round_inputs

LAYER = Op(Weighted, "x", name="layer")
INTEGERS = Op(IntegerLayer, name="layer")


def _identity(array: Array | None) -> Hashable:
    return None if array is None else (address(array), array.shape, array.strides, array.dtype)


def _block_bytes(graph: Graph) -> int:
    return sum(layer.layout.nbytes for layer in distinct_layers(graph.nodes).values())


def _with_block_weights(graph: Graph, convert: Callable[[BlockDense], Codes | Array]) -> Rule:
    layers = distinct_layers(graph.nodes)
    converted = cache(lambda source: convert(layers[source]))

    def replace(m: Match) -> Node:
        op = m.op("layer", BlockDense)
        return m.node.becomes(op.having(weights=converted(op.source)), m["x"])

    return Rule(Op(BlockDense, "x", name="layer"), replace)


def pack_weights(
    graph: Graph,
    target: Target | None = None,
    method: Method = DEFAULT_METHOD,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> Graph:
    """The filters lie in one block, in the order of their layers. Tied weights share a filter."""
    weights = [dequantised(node.op.weight) for node in graph.nodes if isinstance(node.op, Weighted)]
    distinct = {_identity(weight): weight for weight in weights}.values()
    size = sum([weight.nbytes for weight in distinct])
    layers = [node.op for node in graph.nodes if isinstance(node.op, IntegerLayer)]
    grown = sum([(9 if weight.itemsize == 1 else 5) * weight.nbytes for weight in distinct])
    may_grow = 2 * grown <= max_bytes  # as much again is for a call
    size += sum([op.weights.values.nbytes for op in layers if op.weights])
    block = Block(size + _block_bytes(graph))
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

    def panels(op: BlockDense) -> Array:
        assert isinstance(op.weights, Codes)
        return packed_codes([op.weights], block.take)

    def packed_integers(m: Match) -> Node:
        op, chooser = m.op("layer", IntegerLayer), Chooser(machine.settings, target=machine.target)
        assert op.weights
        filter = pack_integers(op.weights, chooser, block.take)
        return m.node._replace(op=op.having(weights=None, filter=filter))

    rules = [
        Rule(LAYER, packed),
        _with_block_weights(graph, panels),
        Rule(INTEGERS, packed_integers),
    ]
    return rewrite(round_inputs(graph, method), rules)


def unpack_weights(graph: Graph) -> Graph:
    """The graph that was packed."""
    plain = cache(unpack_filter)

    def unpacked(m: Match) -> Node:
        op = m.op("layer", Weighted)
        weights = plain(op.filter)
        op = op.having(weight=weights.values, bias=weights.bias, filter=None)
        return m.node.becomes(op, m["x"])

    def codes(op: BlockDense) -> Codes:
        assert not isinstance(op.weights, Codes)
        return op.layout.unpack(op.weights[0])

    def unpacked_integers(m: Match) -> Node:
        op = m.op("layer", IntegerLayer)
        assert op.filter
        return m.node._replace(op=op.having(weights=op.filter.unpacked(), filter=None))

    rules = [Rule(LAYER, unpacked), _with_block_weights(graph, codes)]
    return rewrite(graph, [*rules, Rule(INTEGERS, unpacked_integers)])


def filters(graph: Graph) -> list[Filter | IntegerFilter]:
    """Those of a packed graph, each once."""
    found = [n.op.filter for n in graph.nodes if isinstance(n.op, Weighted | IntegerLayer)]
    return list(dict.fromkeys(filter(None, found)))


def packed_bytes(graph: Graph) -> int:
    """Of a packed graph's layers."""
    return sum(f.nbytes for f in filters(graph)) + _block_bytes(graph)
