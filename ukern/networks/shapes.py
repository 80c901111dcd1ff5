"""Makes a graph concrete for its inputs' shapes.

Afterwards nodes read only tensors, since their parameters have become attributes: Mean has `axes`
and keeps them, Pad has `widths`, geometries are settled, and axes are not negative. Shape, Compute,
Swap and Normalise are gone, and every kind of reshape is a Reshape to its output's shape.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..core.arrays import FLOAT32, UINT8, Array
from ..core.views import Shape, broadcast_shape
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
    for port, name in zip(graph.outputs, graph.results, strict=True):
        if name in r.values and r.values[name].itemsize > 1 and r.values[name].dtype != port.dtype:
            raise ValueError(f"output {port.name!r} is {r.values[name].dtype}, not {port.dtype}")
    return Concrete(graph.rebuilt(r.nodes, r.values), r.shapes)


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is outside rank {rank}")
    return axis % rank


def _axes(axes: Sequence[int], rank: int) -> list[int]:
    found = [_axis(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ValueError(f"the axes {list(axes)} repeat")
    return found


def _broadcast(a: Shape, b: Shape) -> Shape:
    if (shape := broadcast_shape(a, b)) is None:
        raise ValueError("they do not broadcast")
    return shape


def _reshaped(shape: Shape, target: list[int], allowzero: bool) -> Shape:
    if not allowzero:
        target = [shape[_axis(i, len(shape))] if n == 0 else n for i, n in enumerate(target)]
    sizes, rest = target, -prod(target)
    if target.count(-1) == 1 and rest > 0:
        sizes = [prod(shape) // rest if n == -1 else n for n in target]
    if min(sizes, default=0) < 0 or prod(sizes) != prod(shape):
        raise ValueError(f"it does not have the size of {tuple(target)}")
    return tuple(sizes)


class _Resolver:
    def __init__(self, graph: Graph, inputs: Sequence[Shape], budget: Budget) -> None:
        self.budget = Budget(budget.max_bytes, budget.spent)
        self.values: dict[Name, Array] = dict(graph.constants)
        self.shapes: dict[Name, Shape] = {name: value.shape for name, value in self.values.items()}
        for port, shape in zip(graph.inputs, inputs, strict=True):
            self.shapes[port.name] = shape
        self.nodes: list[Node] = []

    def know(self, name: Name, value: Array) -> Name:
        self.values[name], self.shapes[name] = value, value.shape
        return name

    def integers(self, name: Name) -> list[int]:
        value = self.values[name]
        if value.dtype.kind != "i" or value.ndim > 1 or value.size > 64:
            raise ValueError(f"{value.dtype} of shape {value.shape} is not a list of axes or sizes")
        return list(value.ravel().tolist())

    def emit(self, node: Node, shape: Shape, part: str = "") -> Name:
        """Adds the node, or with `part`, one of several that stand for it."""
        if part:
            node = node._replace(output=(node.output, part))
        for name in node.inputs:
            if name in self.values:
                eight_bit = node.op == "Dequantise" or (
                    node.dtype == UINT8 and node.op != "Quantise"
                )
                if self.values[name].dtype != (UINT8 if eight_bit else FLOAT32):
                    raise ValueError(
                        f"an operand of type {self.values[name].dtype} is not supported"
                    )
        self.nodes.append(node)
        self.shapes[node.output] = shape
        return node.output

    def resolve(self, node: Node) -> None:
        shape = self.shapes[node.inputs[0]]
        if node.op in UNARY:
            self.emit(node, shape)
        elif node.op in BINARY:
            self.emit(node, _broadcast(shape, self.shapes[node.inputs[1]]))
        elif node.op in RESHAPES:
            self.emit(node.becomes("Reshape", node.inputs[0]), self.reshaped(node, shape))
        elif "geometry" in node.attrs:
            self.window(node, shape)
        else:
            getattr(self, node.op.lower())(node, shape)

    def shape(self, node: Node, shape: Shape) -> None:
        self.know(node.output, node.attrs["function"](shape))

    def compute(self, node: Node, shape: Shape) -> None:
        values = [self.values[name] for name in node.inputs]
        self.know(node.output, node.attrs["function"](values, self.budget))

    def reshaped(self, node: Node, shape: Shape) -> Shape:
        if node.op == "Flatten":
            axis = node.attrs["axis"]
            axis = axis if axis == len(shape) else _axis(axis, len(shape))
            return prod(shape[:axis]), prod(shape[axis:])
        if len(node.inputs) == 1:  # Squeeze without axes
            return tuple(n for n in shape if n != 1)
        given = self.integers(node.inputs[1])
        if node.op == "Reshape":
            return _reshaped(shape, given, node.attrs["allowzero"])
        if node.op == "Squeeze":
            if not given:
                raise ValueError("its axes are empty, which runtimes read differently")
            axes = _axes(given, len(shape))
            if any(shape[axis] != 1 for axis in axes):
                raise ValueError(f"the axes {given} are not all of length 1")
            return tuple(n for axis, n in enumerate(shape) if axis not in axes)
        rank, sizes = len(shape) + len(given), iter(shape)
        axes = _axes(given, rank)
        return tuple(1 if axis in axes else next(sizes) for axis in range(rank))

    def window(self, node: Node, shape: Shape) -> None:
        if len(shape) != 4:
            raise ValueError("its window does not have the rank of the image")
        images, channels, height, width = shape
        size = height, width
        geometry = node.attrs["geometry"].settled(size)
        output = geometry.output(size)
        self.budget.check(f"the padded input of {node.label!r}", (channels, *geometry.padded(size)))
        if node.op == "Conv":
            channels = self.filtered(node, channels)
        elif geometry.misses(size):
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
        b = self.shapes[node.inputs[1]]
        if not a or not b or a[-1] != b[-2:][0]:
            raise ValueError("their inner sizes differ")
        self.emit(node, _broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ()))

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
            axes = sorted(_axes(self.integers(node.inputs[1]), len(shape)))
            axes = axes or list(range(len(shape) * node.attrs["empty_is_all"]))
        if any(shape[axis] == 0 for axis in axes):
            raise ValueError("the mean of no elements is not defined")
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
        axis = _axis(node.attrs["axis"], len(shape))
        if not node.attrs["flatten"] or axis == len(shape) - 1:
            self.emit(node.having(axis=axis), shape)
            return
        flat = (*shape[:axis], prod(shape[axis:]))
        rows = self.emit(node.becomes("Reshape", *node.inputs), flat, "rows")
        done = self.emit(node.becomes("Softmax", rows, axis=axis), flat, "flat")
        self.emit(node.becomes("Reshape", done), shape)

    def transpose(self, node: Node, shape: Shape) -> None:
        perm = node.attrs["perm"]
        perm = tuple(reversed(range(len(shape)))) if perm is None else perm
        if len(perm) != len(shape):
            raise ValueError(f"perm={list(perm)} is for another rank")
        self.emit(node.having(perm=perm), tuple(shape[axis] for axis in perm))

    def swap(self, node: Node, shape: Shape) -> None:
        axes = tuple(range(len(shape)))
        self.transpose(
            node.becomes("Transpose", *node.inputs, perm=axes[:-2] + axes[:-3:-1]), shape
        )

    def concat(self, node: Node, shape: Shape) -> None:
        axis, parts = _axis(node.attrs["axis"], len(shape)), [self.shapes[n] for n in node.inputs]
        if len({(len(part), part[:axis], part[axis + 1 :]) for part in parts}) > 1:
            raise ValueError(f"they differ in more than axis {axis}")
        length = sum(part[axis] for part in parts)
        self.emit(node.having(axis=axis), (*shape[:axis], length, *shape[axis + 1 :]))

    def pad(self, node: Node, shape: Shape) -> None:
        pads, mode = self.integers(node.inputs[1]), node.attrs["mode"]
        given = self.integers(node.inputs[2]) if len(node.inputs) == 3 else range(len(shape))
        if len(pads) != 2 * len(given):
            raise ValueError(f"it has {len(pads)} pads for {len(given)} axes")
        widths = [(0, 0)] * len(shape)
        for i, axis in enumerate(_axes(given, len(shape))):
            widths[axis] = before, after = pads[i], pads[i + len(given)]
            left, most = shape[axis] + min(before, 0) + min(after, 0), max(before, after, 0)
            least = {"constant": 0, "edge": 1, "wrap": most, "reflect": most + 1}[mode]
            if left < (least if most else 0):
                raise ValueError(f"pads of {before} and {after} are too wide in mode {mode}")
        padded = tuple(n + before + after for n, (before, after) in zip(shape, widths, strict=True))
        if any(map(any, widths)):
            self.emit(node.having(widths=tuple(widths))._replace(inputs=node.inputs[:1]), padded)
        else:
            self.emit(node.becomes("Identity", node.inputs[0]), shape)
