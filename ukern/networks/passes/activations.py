"""Moves clamps and hard-swish into the epilogue of the operator before them."""

import numpy as np

from ...core.arrays import FLOAT32
from ..graph import BINARY, BYTES, WEIGHTED, Graph, Node


def _clamp(node: Node) -> tuple[float, float] | None:
    if node.op == "Lookup":
        table = node.attrs["table"]
        bounds = int(table[0]), int(table[-1])
        return bounds if np.array_equal(table, BYTES.clip(*bounds)) else None
    return node.attrs["clamp"] if node.op == "Clip" else None


def _merge(producer: Node, node: Node) -> Node | None:
    if "clamp" in producer.attrs or "hard_swish" in producer.attrs:
        return None
    if node.op == "HardSwish" and producer.op in WEIGHTED:
        return producer.having(hard_swish=True)
    clamps = WEIGHTED | (BINARY if producer.dtype == FLOAT32 else {"Add"})
    clamp = _clamp(node) if producer.op in clamps else None
    return producer.having(clamp=clamp) if clamp else None


def fuse_activations(graph: Graph) -> Graph:
    return graph.absorbing(_merge)
