"""Runs a graph in NumPy, node by node, with nothing fused."""

from collections.abc import Sequence

import numpy as np

from ukern.core.arrays import FLOAT32, UINT8, Array
from ukern.networks import formulas
from ukern.networks.bounds import Budget
from ukern.networks.graph import ELEMENTWISE, Graph, Name, Node
from ukern.networks.passes import MEANING
from ukern.networks.shapes import Concrete, resolve
from ukern.steps.requantising import Quants
from ukern.steps.window import Window

from ...families import pool, qadd
from ..convolutions import references as conv


def unfused(graph: Graph, inputs: Sequence[Array]) -> Concrete:
    """A graph as read, with no more done to it than to tell which operators are 8-bit."""
    for rewrite in MEANING:
        graph = rewrite(graph)
    return resolve(graph, [x.shape for x in inputs], Budget(2**62))


def evaluate(concrete: Concrete, inputs: Sequence[Array]) -> list[Array]:
    graph, shapes = concrete
    values: dict[Name, Array] = dict(graph.constants)
    for port, x in zip(graph.inputs, inputs, strict=True):
        values[port.name] = x.view(UINT8) if x.itemsize == 1 else x.astype(port.dtype)
    uses = graph.uses.copy()
    for node in graph.nodes:
        operands = [values[name] for name in node.inputs]
        result = operands[0] if node.op == "Reshape" else apply(node, *operands)
        values[node.output] = result.reshape(shapes[node.output])
        for name in node.inputs:
            uses[name] -= 1
            if not uses[name]:
                del values[name]
    return [
        values[n].view(port.dtype) for n, port in zip(graph.results, graph.outputs, strict=True)
    ]


def apply(node: Node, x: Array, *others: Array) -> Array:
    """One node of a concrete graph."""
    attrs, quants = node.attrs, node.attrs.get("quants")
    with np.errstate(all="ignore"):
        if node.op == "Add" and quants:
            return qadd.model_of_a_file(x, others[0], quants, attrs.get("clamp"))
        if node.op in ELEMENTWISE:
            return formulas.apply(node, x, *others)
        if "geometry" in attrs:
            window = attrs["geometry"]
            return _windowed(node, window, x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        match node.op:
            case "Dense":
                layer = node.having(weight=attrs["weight"][:, :, None, None], groups=1)
                rows = _windowed(layer, Window(), x.reshape(-1, 1, 1, x.shape[-1]))
                return rows.reshape(*x.shape[:-1], len(attrs["weight"]))
            case "Mean":
                return _mean(node, x)
            case "MatMul":
                return np.asarray(x @ others[0])
            case "Softmax":
                powers = np.exp(x - x.max(attrs["axis"], keepdims=True))
                return np.asarray(powers / powers.sum(attrs["axis"], keepdims=True))
            case "Transpose":
                return x.transpose(attrs["perm"])
            case "Concat":
                return np.concatenate([x, *others], attrs["axis"])
        return _pad(node, x)


def _windowed(node: Node, window: Window, x: Array) -> Array:
    attrs, quants = node.attrs, node.attrs.get("quants")
    if "weight" in attrs:
        layer = attrs["weight"], attrs["bias"], attrs["groups"], window
        y = conv.model(x, *layer, quants and Quants(*quants), attrs.get("clamp"))
    else:
        kind = "max" if node.op == "MaxPool" else "average"
        y = pool.model(x, pool.Pool(kind, window, quants))
    return y.astype(node.dtype, copy=False)


def _mean(node: Node, x: Array) -> Array:
    axes = node.attrs["axes"]
    if node.dtype == FLOAT32:
        return np.asarray(x.mean(axes, np.float64, keepdims=True), FLOAT32)
    kept = [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    rows = np.moveaxis(x, axes, range(len(axes))).reshape(1, 1, -1, np.prod(kept, dtype=int))
    stage = pool.Pool("average", Window((1, rows.shape[2])), quants=node.attrs["quants"])
    return pool.model(rows, stage).reshape(kept)


def _pad(node: Node, x: Array) -> Array:
    widths, mode = node.attrs["widths"], node.attrs["mode"]
    x = x[
        tuple(slice(max(-a, 0), n + min(z, 0)) for n, (a, z) in zip(x.shape, widths, strict=True))
    ]
    value = {"constant_values": node.attrs["value"]} if mode == "constant" else {}
    return np.asarray(np.pad(x, np.maximum(widths, 0), mode, **value))
