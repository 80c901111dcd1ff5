"""Makes a graph concrete for its inputs' shapes.

Afterwards nodes read only tensors, since their parameters have become attributes: Mean has `axes`
and keeps them, Pad has `widths`, geometries are settled, and axes are not negative. Shape, Compute,
Part, Swap and Normalise are gone, and every kind of reshape is a Reshape to its output's shape.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..core.arrays import FLOAT32, Array
from ..core.views import Shape
from ..steps.pooling import MOST_AVERAGED
from . import sizes
from .bounds import Budget, TooLarge
from .graph import BINARY, RESHAPES, UNARY, Graph, Name, Node

LONG_SUM = 1 << 16  # past this, a float mean goes axis by axis, which keeps its error small


class Concrete(NamedTuple):
    graph: Graph
    shapes: dict[Name, Shape]


def resolve(graph: Graph, inputs: Sequence[Shape], budget: Budget) -> Concrete:
    r = _Resolver(graph, inputs, budget)
    for node in graph.nodes:
        try:
            r.resolve(node)
        except TooLarge:
            raise
        except ValueError as error:
            given = " and ".join(str(r.shapes[name]) for name in node.inputs[:4])
            raise ValueError(f"{node.op} {node.label!r} cannot take {given}: {error}") from None
    return Concrete(graph.rebuilt(r.nodes, r.values), r.shapes)


class _Resolver:
    def __init__(self, graph: Graph, inputs: Sequence[Shape], budget: Budget) -> None:
        self.budget = Budget(budget.max_bytes, budget.spent)
        self.values: dict[Name, Array] = dict(graph.constants)
        self.shapes: dict[Name, Shape] = {name: value.shape for name, value in self.values.items()}
        for port, shape in zip(graph.inputs, inputs, strict=True):
            self.shapes[port.name] = shape
        self.nodes: list[Node] = []
        self.parts: dict[Name, list[Array]] = {}  # all the outputs of each Compute

    def know(self, name: Name, value: Array) -> Name:
        self.values[name], self.shapes[name] = value, value.shape
        return name

    def integers(self, name: Name) -> list[int]:
        return sizes.integers(self.values[name])

    def emit(self, node: Node, shape: Shape, part: str = "") -> Name:
        """Adds the node, or with `part`, one of several that stand for it."""
        if part:
            node = node._replace(output=(node.output, part))
        self.nodes.append(node)
        self.shapes[node.output] = shape
        return node.output

    def resolve(self, node: Node) -> None:
        shape = self.shapes[node.inputs[0]]
        if node.op in UNARY:
            self.emit(node, shape)
        elif node.op in BINARY:
            self.emit(node, sizes.broadcast(shape, self.shapes[node.inputs[1]]))
        elif node.op in RESHAPES:
            self.emit(node.becomes("Reshape", node.inputs[0]), self.reshaped(node, shape))
        elif "geometry" in node.attrs:
            self.window(node, shape)
        else:
            getattr(self, node.op.lower())(node, shape)

    def in_float(self, node: Node, shape: Shape) -> None:
        """An 8-bit average whose sum could pass int32, as the file spells it."""
        attrs = dict(node.attrs)
        given, wanted = attrs.pop("quants")
        first = node.becomes("Dequantise", node.inputs[0], quant=given)._replace(dtype=FLOAT32)
        inputs = self.emit(first, shape, "real"), *node.inputs[1:]
        average = Node(node.op, inputs, (node.output, "average"), attrs, FLOAT32, node.label)
        self.resolve(average)
        self.emit(
            node.becomes("Quantise", average.output, quant=wanted), self.shapes[average.output]
        )

    def shape(self, node: Node, shape: Shape) -> None:
        self.know(node.output, node.attrs["function"](shape))

    def compute(self, node: Node, shape: Shape) -> None:
        values = [self.values[name] for name in node.inputs]
        results = node.attrs["function"](values, self.budget)
        # A program that held a view would keep more alive than it counts.
        self.parts[node.output] = [y if y.base is None else y.copy() for y in results]
        self.know(node.output, self.parts[node.output][0])

    def part(self, node: Node, shape: Shape) -> None:
        self.know(node.output, self.parts[node.inputs[0]][node.attrs["index"]])

    def reshaped(self, node: Node, shape: Shape) -> Shape:
        if node.op == "Flatten":
            return sizes.flattened(shape, node.attrs["axis"])
        if len(node.inputs) == 1:
            return sizes.squeezed(shape, None)
        given = self.integers(node.inputs[1])
        if node.op == "Reshape":
            return sizes.reshaped(shape, given, node.attrs["allowzero"])
        if node.op == "Unsqueeze":
            return sizes.unsqueezed(shape, given)
        if not given:
            raise ValueError("its axes are empty, which runtimes read differently")
        return sizes.squeezed(shape, given)

    def window(self, node: Node, shape: Shape) -> None:
        if len(shape) != 4:
            raise ValueError("its window does not have the rank of the image")
        images, channels, height, width = shape
        size = height, width
        geometry = node.attrs["geometry"].settled(*size)
        output, padded = geometry.output(*size), geometry.padded(*size)
        if min(*output, *size) < 1:
            raise ValueError(
                f"its window of {geometry.reach(0)}×{geometry.reach(1)} does not fit "
                f"the {height}×{width} image, padded to {padded[0]}×{padded[1]}"
            )
        self.budget.check(f"the padded input of {node.label!r}", (channels, *padded))
        if (
            node.op == "AveragePool"
            and "quants" in node.attrs
            and prod(geometry.kernel) > MOST_AVERAGED
        ):
            self.in_float(node, shape)
            return
        if node.op == "Conv":
            channels = self.filtered(node, channels)
        elif geometry.misses(*size):
            raise ValueError("one of its windows holds nothing but padding")
        self.emit(node.having(geometry=geometry), (images, channels, *output))

    def filtered(self, node: Node, channels: int) -> int:
        attrs = node.attrs
        out, each, *_ = attrs["filter" if "filter" in attrs else "weight"].shape
        if channels != (wanted := each * attrs.get("groups", 1)):
            raise ValueError(f"its weights are for {wanted} channels, not {channels}")
        return int(out)

    def dense(self, node: Node, shape: Shape) -> None:
        if not shape or (node.attrs.get("matrix") and len(shape) != 2):
            raise ValueError("it needs a matrix")
        result = (*shape[:-1], self.filtered(node, shape[-1]))
        if len(shape) <= 4:
            self.emit(node, result)
            return
        rows = shape[0], prod(shape[1:-1])
        flat = self.emit(node.becomes("Reshape", *node.inputs), (*rows, shape[-1]), "rows")
        done = self.emit(node._replace(inputs=(flat,)), (*rows, result[-1]), "flat")
        self.emit(node.becomes("Reshape", done), result)

    def matmul(self, node: Node, a: Shape) -> None:
        self.emit(node, sizes.multiplied(a, self.shapes[node.inputs[1]]))

    def normalise(self, node: Node, shape: Shape) -> None:
        scale, shift = node.attrs["scale"], node.attrs["shift"]
        if (*shape, 1)[1:2] != scale.shape:
            raise ValueError(f"it is for {len(scale)} channels")
        laid = -1, *[1] * (len(shape) - 2)
        scales = self.know((node.output, "scale"), scale.reshape(laid))
        shifts = self.know((node.output, "shift"), shift.reshape(laid))
        scaled = self.emit(node.becomes("Mul", node.inputs[0], scales), shape, "scaled")
        self.emit(node.becomes("Add", scaled, shifts), shape)

    def mean(self, node: Node, shape: Shape) -> None:
        axes = list(range(2, len(shape)))
        if len(node.inputs) == 2:
            axes = sorted(sizes.axes_of(self.integers(node.inputs[1]), len(shape)))
            axes = axes or list(range(len(shape) * node.attrs["empty_is_all"]))
        if any(shape[axis] == 0 for axis in axes):
            raise ValueError("the mean of no elements is not defined")
        if "quants" in node.attrs and prod([shape[axis] for axis in axes]) > MOST_AVERAGED:
            self.in_float(node, shape)
            return
        x, left = node.inputs[0], list(shape)
        while node.dtype == FLOAT32 and prod([left[axis] for axis in axes]) > LONG_SUM:
            longest = max(axes, key=left.__getitem__)
            left[longest] = 1
            x = self.emit(node.becomes("Mean", x, axes=(longest,)), tuple(left), f"axis {longest}")
        mean = node.having(axes=tuple(axes))._replace(inputs=(x,))
        kept = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
        if node.attrs["keepdims"]:
            self.emit(mean, kept)
        else:
            dropped = tuple(n for axis, n in enumerate(shape) if axis not in axes)
            self.emit(node.becomes("Reshape", self.emit(mean, kept, "kept")), dropped)

    def softmax(self, node: Node, shape: Shape) -> None:
        axis = sizes.axis_of(node.attrs["axis"], len(shape))
        if not node.attrs["flatten"] or axis == len(shape) - 1:
            self.emit(node.having(axis=axis), shape)
            return
        flat = (*shape[:axis], prod(shape[axis:]))
        rows = self.emit(node.becomes("Reshape", *node.inputs), flat, "rows")
        done = self.emit(node.becomes("Softmax", rows, axis=axis), flat, "flat")
        self.emit(node.becomes("Reshape", done), shape)

    def transpose(self, node: Node, shape: Shape) -> None:
        perm = sizes.permutation(shape, node.attrs["perm"])
        self.emit(node.having(perm=perm), tuple(shape[axis] for axis in perm))

    def swap(self, node: Node, shape: Shape) -> None:
        axes = tuple(range(len(shape)))
        self.transpose(
            node.becomes("Transpose", *node.inputs, perm=axes[:-2] + axes[:-3:-1]), shape
        )

    def concat(self, node: Node, shape: Shape) -> None:
        joined = sizes.concatenated([self.shapes[n] for n in node.inputs], node.attrs["axis"])
        self.emit(node.having(axis=node.attrs["axis"] % len(shape)), joined)

    def pad(self, node: Node, shape: Shape) -> None:
        pads, mode = self.integers(node.inputs[1]), node.attrs["mode"]
        given = self.integers(node.inputs[2]) if len(node.inputs) == 3 else None
        widths = sizes.pad_widths(len(shape), pads, given)
        for n, (before, after) in zip(shape, widths, strict=True):
            left, most = n + min(before, 0) + min(after, 0), max(before, after, 0)
            least = {"constant": 0, "edge": 1, "wrap": most, "reflect": most + 1}[mode]
            if left < (least if most else 0):
                raise ValueError(f"pads of {before} and {after} are too wide in mode {mode}")
        padded = sizes.padded(shape, widths)
        if any(map(any, widths)):
            self.emit(node.having(widths=tuple(widths))._replace(inputs=node.inputs[:1]), padded)
        else:
            self.emit(node.becomes("Identity", node.inputs[0]), shape)
