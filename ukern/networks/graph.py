"""The graph that passes work on. Opset differences are gone, and every 8-bit tensor is uint8.

| Operator | Inputs after the first | Attributes |
|---|---|---|
| Conv | | weight (out, in/groups, kh, kw), bias, groups, geometry |
| Dense | | weight (out, in), bias, matrix: whether the input must have rank 2 |
| MaxPool, AveragePool | | geometry |
| Mean | axes; without them, all after the second | keepdims, empty_is_all |
| Add, Sub, Mul, Div, MatMul | the second operand | |
| Clip | | clamp |
| HardSwish, Sigmoid, Identity | | |
| HardSigmoid | | alpha, beta |
| Normalise | | scale, shift: along axis 1 |
| Quantise, Dequantise | | quant |
| Lookup | | table |
| Softmax | | axis, flatten: whether the later axes count too |
| Pad | pads, and perhaps axes | mode, value |
| Concat | the other parts | axis |
| Transpose | | perm, or None to reverse |
| Swap | | none: it transposes the last two axes, if there are two |
| Reshape | shape | allowzero |
| Flatten | | axis |
| Squeeze, Unsqueeze | axes | |
| Shape, Compute | any | function, of the input's shape or of values known when planning |
| Part | | index: which output of the Compute that is its input |

Passes add `quants` (those of the inputs, then the result's) to what runs in 8 bits, `clamp` and
`hard_swish` to what has absorbed its activation, and replace weight and bias by a packed `filter`.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FLOAT32, Array
from ..core.lazy import cached_property
from ..core.views import DType

# A file's tensors are named by strings, and ours by tuples such as (name, "why"), so they never clash.
Name = Hashable

BINARY = frozenset({"Add", "Sub", "Mul", "Div"})
UNARY = frozenset(
    {"Clip", "HardSwish", "HardSigmoid", "Sigmoid", "Quantise", "Dequantise", "Lookup"}
)
ELEMENTWISE = UNARY | BINARY
WEIGHTED = frozenset({"Conv", "Dense"})
RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})

BYTES = np.arange(256, dtype=np.uint8)
FLIP = BYTES ^ 128  # the table between int8's bits and uint8 with the zero point moved up by 128


class Port(NamedTuple):
    """An input or output. A free size is its name in the file, or None; so is a free shape."""

    name: str
    shape: tuple[int | str | None, ...] | None
    dtype: DType


class Stored(NamedTuple):
    """Quantised constants. `scales` and `zero_points` have the rank of `values`, and broadcast."""

    values: Array
    scales: Array
    zero_points: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def moved(self, move: Callable[[Array], Array]) -> "Stored":
        return Stored(*map(move, self))


def real(constant: Array | Stored) -> Array:
    if not isinstance(constant, Stored):
        return constant
    centred = constant.values.astype(np.int64) - constant.zero_points
    return np.asarray(centred.astype(FLOAT32) * constant.scales)


class Node(NamedTuple):
    op: str
    inputs: tuple[Name, ...]
    output: Name
    attrs: Mapping[str, Any] = {}
    dtype: DType = FLOAT32  # of the output
    label: str = ""  # the name in the file

    def having(self, **attrs: Any) -> "Node":
        return self._replace(attrs={**self.attrs, **attrs})

    def becomes(self, op: str, *inputs: Name, **attrs: Any) -> "Node":
        """Another way to the same output."""
        return Node(op, inputs, self.output, attrs, self.dtype, self.label)


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    results: tuple[Name, ...]  # the tensor behind each output
    nodes: tuple[Node, ...]  # producers first
    constants: Mapping[Name, Array]

    @cached_property
    def producers(self) -> dict[Name, Node]:
        return {node.output: node for node in self.nodes}

    @cached_property
    def uses(self) -> Counter[Name]:
        return Counter([*self.results, *[name for node in self.nodes for name in node.inputs]])

    def scalar(self, name: Name) -> float | None:
        value = self.constants.get(name)
        return None if value is None or value.ndim else float(value)

    def rebuilt(self, nodes: Iterable[Node], constants: Mapping[Name, Array] = {}) -> "Graph":
        """With these nodes and further constants, less Identity and what no output needs."""
        aliases: dict[Name, Name] = {}
        renamed = []
        for node in nodes:
            if aliases and not aliases.keys().isdisjoint(node.inputs):
                node = node._replace(inputs=tuple([aliases.get(n, n) for n in node.inputs]))
            if node.op == "Identity":
                aliases[node.output] = node.inputs[0]
            else:
                renamed.append(node)
        results = tuple([aliases.get(name, name) for name in self.results])
        needed, kept = set(results), []
        for node in reversed(renamed):
            if node.output in needed:
                needed.update(node.inputs)
                kept.append(node)
        held = {n: value for n, value in {**self.constants, **constants}.items() if n in needed}
        return replace(self, results=results, nodes=tuple(reversed(kept)), constants=held)

    def absorbing(self, merge: Callable[[Node, Node], Node | None]) -> "Graph":
        """Offers `merge(producer, node)` each tensor that has one use; its result replaces both."""
        made: dict[Name, Node] = {}
        for node in self.nodes:
            for name in node.inputs:
                if self.uses[name] == 1 and name in made and (merged := merge(made[name], node)):
                    node = merged._replace(output=node.output)
                    break
            made[node.output] = node
        return self.rebuilt(made.values())


def ranks(graph: Graph) -> dict[Name, int]:
    """The least rank that each tensor can have, whatever the inputs' shapes."""
    least: Counter[Name] = Counter({name: value.ndim for name, value in graph.constants.items()})
    least.update({port.name: len(port.shape or ()) for port in graph.inputs})
    for node in graph.nodes:
        if node.op in ELEMENTWISE:
            rank = max([least[name] for name in node.inputs])
        elif "geometry" in node.attrs:
            rank = 4
        elif node.op == "Flatten" or node.attrs.get("matrix"):
            rank = 2
        elif node.op == "Reshape":
            rank = np.size(graph.constants.get(node.inputs[1], ()))
        elif node.op in ("Squeeze", "MatMul", "Shape", "Compute", "Part"):
            rank = 0
        else:
            rank = least[node.inputs[0]] if node.attrs.get("keepdims", True) else 0
        least[node.output] = rank
    return least
