"""Finds the operators that a file means to run in 8 bits: those between Dequantise and Quantise."""

from typing import Any

import numpy as np

from ...core.arrays import INT32, UINT8, Array
from ...quant import Quant, largest_sum
from ..formulas import quantise
from ..graph import RESHAPES, WEIGHTED, Graph, Name, Node, Stored, real

# Quantising is monotonic and elementwise, so it gives the same before these as after them.
COMMUTING = RESHAPES | {"Transpose", "MaxPool", "Pad", "Concat"}
# A bias that is not in units of the sum is rounded to them, if that moves the result by less than
# this part of a step.
BIAS_ERROR = 1 / 64


def hoist_quantise(graph: Graph) -> Graph:
    """Quantises before elements are moved, not after, so that it is bytes that move."""
    wanted: dict[Name, Quant] = {}  # tensors whose one use is to be quantised
    nodes: list[Node] = []
    for node in reversed(graph.nodes):
        quant = node.attrs["quant"] if node.op == "Quantise" else wanted.get(node.output)
        if quant is None:
            nodes.append(node)
            continue
        data = len(node.inputs) if node.op == "Concat" else 1
        inputs, added = list(node.inputs), []
        for i, name in enumerate(node.inputs[:data]):
            producer = graph.producers.get(name)
            if producer and producer.op in COMMUTING and graph.uses[name] == 1:
                wanted[name] = quant
            elif node.op != "Quantise":
                inputs[i] = node.output, "quantised", i
                added.append(
                    Node("Quantise", (name,), inputs[i], {"quant": quant}, UINT8, node.label)
                )
        if node.op == "Quantise":
            nodes.append(node.becomes("Identity", *inputs) if inputs[0] in wanted else node)
            continue
        if node.op == "Pad":
            node = node.having(
                value=int(quantise(node.attrs["value"], quant.scale, quant.zero_point))
            )
        nodes += node._replace(inputs=tuple(inputs), dtype=UINT8), *added
    return graph.rebuilt(reversed(nodes)) if wanted else graph


def _integer_bias(bias: Array | Stored, unit: Array, out_scale: float) -> Array | None:
    """In units of the sum, where that is what the file holds or as good as."""
    if isinstance(bias, Stored) and not bias.zero_points.any():
        tolerance = 2**-22 * unit  # a product of scales may have been rounded another way
        if (np.abs(bias.scales - unit) <= tolerance).all():
            return bias.values.astype(INT32)
    exact = real(bias).astype(np.float64) / unit
    whole = np.rint(exact)
    good = (np.abs(whole - exact) * unit < BIAS_ERROR * out_scale) & (np.abs(whole) < 2**31)
    return whole.astype(INT32) if good.all() else None


def _integer_weights(node: Node, input: Quant, out: Quant) -> dict[str, Any] | None:
    weight, bias = node.attrs["weight"], node.attrs["bias"]
    if not isinstance(weight, Stored) or weight.values.itemsize > 1:
        return None
    if any(part.size != len(part) for part in weight[1:]):  # not by output channel
        return None
    scales, zeros = weight.scales.ravel(), weight.zero_points.ravel()
    if not (np.isfinite(scales) & (scales > 0)).all():
        return None
    if bias is not None and (bias := _integer_bias(bias, input.scales * scales, out.scale)) is None:
        return None
    quant = Quant(scales, zeros if (zeros != zeros[0]).any() else zeros[0])
    try:
        largest_sum(weight.values[0].size, UINT8, input, weight.values.dtype, quant)
    except ValueError:  # too deep for int32, so it runs in float, as the file spells it
        return None
    return {"weight": weight.values, "bias": bias, "quants": (input, quant, out)}


def group_quantised(graph: Graph) -> Graph:
    """Dequantise → operator → Quantise becomes one operator, also with a Clip before the end."""

    def grouped(last: Node) -> Node | None:
        out, clamp = last.attrs["quant"], {}
        node = graph.producers.get(last.inputs[0])
        if node and node.op == "Clip":
            bounds = quantise(node.attrs["clamp"], out.scale, out.zero_point)
            clamp, node = {"clamp": tuple(bounds.tolist())}, graph.producers.get(node.inputs[0])
        if not node or node.op not in (*WEIGHTED, "Add", "Mul", "AveragePool", "Mean"):
            return None
        data = 1 if node.op == "Mean" else len(node.inputs)
        found = [graph.producers.get(name) for name in node.inputs[:data]]
        sources = [source for source in found if source and source.op == "Dequantise"]
        if len(sources) < data or (clamp and node.op not in (*WEIGHTED, "Add")):
            return None
        quants = [source.attrs["quant"] for source in sources]
        attrs: dict[str, Any] | None = {"quants": (*quants, out)}
        if node.op in WEIGHTED:
            attrs = _integer_weights(node, quants[0], out)
        if attrs is None:
            return None
        inputs = (*[source.inputs[0] for source in sources], *node.inputs[data:])
        return node.having(**attrs, **clamp)._replace(
            inputs=inputs, output=last.output, dtype=UINT8
        )

    return graph.rebuilt((n.op == "Quantise" and grouped(n)) or n for n in graph.nodes)


def dequantise_weights(graph: Graph) -> Graph:
    """For the layers that the file leaves in float, although it stores their weights quantised."""

    def in_float(node: Node) -> Node:
        stored = {key: real(v) for key, v in node.attrs.items() if isinstance(v, Stored)}
        return node.having(**stored) if stored else node

    return graph.rebuilt(map(in_float, graph.nodes))
