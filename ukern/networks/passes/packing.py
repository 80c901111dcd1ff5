"""Replaces each layer's weight and bias by a packed filter, which every input shape then shares."""

from collections.abc import Hashable
from functools import cache

from ...core.arrays import Array, address
from ...core.choices import Chooser
from ...core.pages import Block
from ...core.target import Target
from ...steps.convolutions import pack_filter, unpack_filter
from ...steps.filters import Filter, Weights
from ...steps.requantising import Quants
from ...steps.window import Window
from ..graph import WEIGHTED, Graph, Node


def _identity(array: Array | None) -> Hashable:
    return None if array is None else (address(array), array.shape, array.strides, array.dtype)


def pack_weights(graph: Graph, target: Target | None = None) -> Graph:
    """The filters lie in one block, in the order of their layers. Tied weights share a filter."""
    weights = [node.attrs["weight"] for node in graph.nodes if node.op in WEIGHTED]
    block = Block(sum({_identity(weight): weight.nbytes for weight in weights}.values()))
    filters: dict[Hashable, Filter] = {}

    def packed(node: Node) -> Node:
        attrs = dict(node.attrs)
        weight, bias = attrs.pop("weight"), attrs.pop("bias")
        groups, quants = attrs.get("groups", 1), attrs.get("quants")
        window = Window(*attrs.get("geometry", ())[:3])
        key = node.op, _identity(weight), _identity(bias), groups, quants, window
        if key not in filters:
            weight = weight[:, :, None, None] if node.op == "Dense" else weight
            layer = weight, bias, groups, quants and Quants(*quants)
            filters[key] = pack_filter(Weights(*layer, window), Chooser(target=target), block.take)
        return node._replace(attrs={**attrs, "filter": filters[key]})

    return graph.rebuilt(packed(node) if node.op in WEIGHTED else node for node in graph.nodes)


def unpack_weights(graph: Graph) -> Graph:
    """The graph that was packed."""

    @cache
    def plain(filter: Filter, op: str) -> dict[str, Array]:
        weight = unpack_filter(filter).values
        return {"weight": weight[:, :, 0, 0] if op == "Dense" else weight, "bias": filter.bias}

    def unpacked(node: Node) -> Node:
        attrs = dict(node.attrs)
        weights = plain(attrs.pop("filter"), node.op)
        return node._replace(attrs=attrs | weights)

    return graph.rebuilt(unpacked(node) if node.op in WEIGHTED else node for node in graph.nodes)
