"""Where each tensor of a concrete graph lies, and for how long.

A tensor keeps the file's shape; its layout is in its strides. So a transpose is a view, and so is
any reshape that strides can express. Memory goes back to the arena after its last use.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.builder import Builder
from ..core.views import ARENA, DType, Shape, View
from .graph import Name, Node
from .shapes import Concrete


def reshaped(view: View, shape: Shape) -> View | None:
    """The same elements in C order under another shape, if strides can express that."""
    if not view.nbytes:
        return view.as_strided(shape, (0,) * len(shape))
    axes = [axis for axis in zip(view.shape, view.strides, strict=True) if axis[0] > 1]
    left, stride = axes.pop() if axes else (1, view.dtype.itemsize)
    strides = []
    for count in reversed(shape):
        if left == 1 and count > 1:
            left, stride = axes.pop()
        while left % count:
            outer, step = axes.pop()
            if step != left * stride:
                return None
            left *= outer
        strides.append(stride)
        left, stride = left // count, stride * count
    return view.as_strided(shape, tuple(reversed(strides)))


def aliased(node: Node, view: View, shape: Shape) -> View | None:
    """The result of a Transpose or a Reshape, on its input's memory."""
    return view.transposed(node.attrs["perm"]) if node.op == "Transpose" else reshaped(view, shape)


def memory_order(view: View) -> list[int]:
    """Its axes, outermost first. Those that have no place in memory keep their positions."""
    held = [axis for axis, n in enumerate(view.shape) if n > 1 and view.strides[axis]]
    ordered = iter(sorted(held, key=lambda axis: -abs(view.strides[axis])))
    return [next(ordered) if axis in held else axis for axis in range(len(view.shape))]


def ordered_temporary(b: Builder, shape: Shape, dtype: DType, order: Sequence[int]) -> View:
    dense = b.temporary(tuple([shape[axis] for axis in order]), dtype)
    return dense.transposed(np.argsort(order).tolist())


def coincide(a: View, b: View) -> bool:
    steps = zip(a.shape, a.strides, b.strides, strict=True)
    return a.ref == b.ref and all(n == 1 or s == t for n, s, t in steps)


class Placement:
    def __init__(self, b: Builder, concrete: Concrete, outputs: Sequence[View]) -> None:
        self.b, (self.graph, self.shapes) = b, concrete
        self.views = {name: b.shared(value) for name, value in self.graph.constants.items()}
        self._holds: Counter[int] = Counter()  # uses to come, by offset in the arena
        # What only becomes an output is made in the output's own memory.
        self._homes = dict(zip(self.graph.results, outputs, strict=True))
        for node in reversed(self.graph.nodes):
            if node.op in ("Transpose", "Reshape") and (home := self._homes.get(node.output)):
                if node.op == "Transpose":
                    node = node.having(perm=np.argsort(node.attrs["perm"]).tolist())
                if before := aliased(node, home, self.shapes[node.inputs[0]]):
                    self._homes.setdefault(node.inputs[0], before)

    def hold(self, name: Name, view: View) -> View:
        """Records where a tensor is. In the arena, it must start where its temporary does."""
        self.views[name] = view
        if view.slot == ARENA:
            self._holds[view.offset] += self.graph.uses[name]
        return view

    def make(self, node: Node, order: Sequence[int] | None = None) -> View:
        """Room for a node's result, with its axes in this order in memory unless it is an output."""
        name, shape = node.output, self.shapes[node.output]
        order = order or range(len(shape))
        view = self._homes.get(name) or ordered_temporary(self.b, shape, node.dtype, order)
        return self.hold(name, view._replace(dtype=node.dtype))  # an int8 output is just bytes

    def done(self, nodes: Sequence[Node]) -> None:
        """Frees what these nodes were the last to read."""
        for node in nodes:
            for view in filter(None, map(self.views.get, node.inputs)):
                if view.slot == ARENA:
                    self._holds[view.offset] -= 1
                    if not self._holds[view.offset]:
                        self.b.release(view)
