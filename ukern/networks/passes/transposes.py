"""Moves transposes down past the operators that do not care, until they cancel.

A transpose costs nothing by itself, since it only changes strides. But those that converters from
channels-last frameworks leave between layers would keep the layers from fusing.
"""

import numpy as np

from ...core.arrays import Array
from ..graph import ELEMENTWISE, Graph, Name, Node

Perm = tuple[int, ...]


def sink_transposes(graph: Graph) -> Graph:
    if not any(node.op == "Transpose" for node in graph.nodes):
        return graph
    nodes: list[Node] = []
    constants: dict[Name, Array] = {}
    pending: dict[Name, tuple[Name, Perm]] = {}  # each tensor that is a transpose of another

    def constant(node: Node, index: int, value: Array) -> Name:
        constants[node.output, "transposed", index] = value
        return node.output, "transposed", index

    def operand(node: Node, index: int, perm: Perm) -> Name | None:
        """What gives this input when transposed by `perm`."""
        name = node.inputs[index]
        if name in pending:
            return pending[name][0] if pending[name][1] == perm else None
        value = graph.constants.get(name)
        if value is None or value.ndim > len(perm):
            return None
        if not value.ndim:
            return name
        full = value.reshape((1,) * (len(perm) - value.ndim) + value.shape)
        return constant(node, index, full.transpose(np.argsort(perm)))

    def axes(node: Node, index: int, perm: Perm) -> Name | None:
        """The axes that an input names, or all, as they were before the transpose."""
        given = node.inputs[index:]
        value = graph.constants.get(given[0]) if given else np.arange(len(perm))
        if value is None or value.dtype.kind != "i" or not value.size:
            return None
        fits = value.min() >= -len(perm) and value.max() < len(perm)
        return constant(node, index, np.array(perm)[value]) if fits else None

    def before(node: Node, perm: Perm) -> Node | None:
        """The node as it would be on the untransposed tensors."""
        inputs: list[Name | None]
        if node.op in ELEMENTWISE or node.op == "Concat":
            inputs = [operand(node, i, perm) for i in range(len(node.inputs))]
            if node.op == "Concat":
                if not -len(perm) <= node.attrs["axis"] < len(perm):
                    return None
                node = node.having(axis=perm[node.attrs["axis"]])
        elif node.op == "Pad":
            inputs = [operand(node, 0, perm), node.inputs[1], axes(node, 2, perm)]
        elif node.op == "Mean" and node.attrs["keepdims"] and len(node.inputs) == 2:
            inputs = [operand(node, 0, perm), axes(node, 1, perm)]
        else:
            return None
        return None if None in inputs else node._replace(inputs=tuple(inputs))

    for node in graph.nodes:
        source, perm = next((pending[name] for name in node.inputs if name in pending), (None, ()))
        if node.op == "Transpose" and (own := node.attrs["perm"]) is not None:
            if len(perm) == len(own) and source is not None:
                perm = tuple(perm[axis] for axis in own)
                if perm == tuple(range(len(perm))):
                    nodes.append(node.becomes("Identity", source))
                    continue
            else:
                source, perm = node.inputs[0], own
        elif source is not None and (moved := before(node, perm)):
            source = node.output, "untransposed"
            nodes.append(moved._replace(output=source))
        else:
            nodes.append(node)
            continue
        nodes.append(node.becomes("Transpose", source, perm=perm))
        pending[node.output] = source, perm
    return graph.rebuilt(nodes, constants)
