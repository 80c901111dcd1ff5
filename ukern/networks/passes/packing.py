"""Replaces each layer's weight and bias by a packed filter, which every input shape then shares."""

from collections.abc import Hashable

from ...core.arrays import Array, address
from ...steps.filters import Filter, pack_filter
from ...steps.layers import Quants
from ..graph import WEIGHTED, Graph, Node


def _identity(array: Array | None) -> Hashable:
    return None if array is None else (address(array), array.shape, array.strides, array.dtype)


def pack_weights(graph: Graph) -> Graph:
    filters: dict[Hashable, Filter] = {}  # layers with tied weights share one

    def packed(node: Node) -> Node:
        attrs = dict(node.attrs)
        weight, bias = attrs.pop("weight"), attrs.pop("bias")
        groups, quants = attrs.get("groups", 1), attrs.get("quants")
        weight = weight[:, :, None, None] if node.op == "Dense" else weight
        key = _identity(weight), _identity(bias), groups, quants
        if key not in filters:
            try:
                filters[key] = pack_filter(weight, bias, groups, quants and Quants(*quants))
            except ValueError as error:
                raise ValueError(f"{node.op} {node.label!r}: {error}") from None
        return node._replace(attrs={**attrs, "filter": filters[key]})

    return graph.rebuilt(packed(node) if node.op in WEIGHTED else node for node in graph.nodes)
