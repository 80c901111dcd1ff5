"""Where each tensor of a shaped graph lies, and for how long.

A tensor keeps the file's shape; its layout is in its strides. So a transpose is a view, and so is
any reshape that strides can express. Memory goes back to the arena after its last use.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.builder import Builder
from ..core.views import ARENA, DType, Shape, View
from ..steps.relayout import staged
from .tensors import Name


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


def reshaped_copy(b: Builder, view: View, shape: Shape) -> View:
    copy = reshaped(staged(b, view), shape)
    assert copy, "a dense array takes any shape"
    return copy


def with_rank(view: View, rank: int) -> View:
    """With axes of length 1 in front."""
    return view.broadcast((1,) * (rank - len(view.shape)) + view.shape)


def memory_order(view: View) -> list[int]:
    """Its axes, outermost first. Those that have no place in memory keep their positions."""
    held = [axis for axis, n in enumerate(view.shape) if n > 1 and view.strides[axis]]
    ordered = iter(sorted(held, key=lambda axis: -abs(view.strides[axis])))
    return [next(ordered) if axis in held else axis for axis in range(len(view.shape))]


def ordered_temporary(b: Builder, shape: Shape, dtype: DType, order: Sequence[int]) -> View:
    dense = b.temporary(tuple([shape[axis] for axis in order]), dtype)
    return dense.transposed(sorted(range(len(order)), key=order.__getitem__))


def coincide(a: View, b: View) -> bool:
    steps = zip(a.shape, a.strides, b.strides, strict=True)
    return a.ref == b.ref and all(n == 1 or s == t for n, s, t in steps)


@dataclass
class Placement:
    b: Builder
    shapes: Mapping[Name, Shape]
    uses: Mapping[Name, int]
    homes: Mapping[Name, View]  # what only becomes an output is made in the output's own memory
    views: dict[Name, View]
    _temporaries: dict[Name, View] = field(default_factory=dict)  # that each lies in
    _holds: Counter[int] = field(default_factory=Counter)  # uses to come, by offset in the arena

    def hold(self, name: Name, view: View, within: Name = None) -> View:
        """Records where a tensor is: within another, or else at the start of a temporary."""
        self.views[name] = view
        if view.slot == ARENA:
            temporary = self._temporaries[name] = self._temporaries.get(within, view)
            self._holds[temporary.offset] += max(self.uses[name], 1)
        return view

    def done(self, inputs: Sequence[Name], outputs: Sequence[Name]) -> None:
        """Frees what a node was the last to read, and those of its outputs that nothing reads."""
        for name in *inputs, *[name for name in outputs if not self.uses[name]]:
            if temporary := self._temporaries.get(name):
                self._holds[temporary.offset] -= 1
                if not self._holds[temporary.offset]:
                    self.b.release(temporary)


class Site(NamedTuple):
    """A node as it is lowered. Each output must be given a place, by `make`, `adopt` or `alias`."""

    b: Builder
    placement: Placement
    inputs: tuple[Name, ...]
    outputs: tuple[Name, ...]
    dtypes: tuple[DType, ...]

    def shape(self, output: int = 0) -> Shape:
        return self.placement.shapes[self.outputs[output]]

    def make(self, order: Sequence[int] | None = None, output: int = 0) -> View:
        """New room, with its axes in this order in memory unless it is an output of the model."""
        shape, dtype = self.shape(output), self.dtypes[output]
        home = self.placement.homes.get(self.outputs[output])
        view = home or ordered_temporary(self.b, shape, dtype, order or range(len(shape)))
        return self.adopt(view._replace(dtype=dtype), output)  # an int8 output is just bytes

    def adopt(self, temporary: View, output: int = 0) -> View:
        """The output is a temporary that the operator has made."""
        return self.placement.hold(self.outputs[output], temporary)

    def alias(self, view: View, output: int = 0) -> View:
        """The output is this view of the first input."""
        return self.placement.hold(self.outputs[output], view, self.inputs[0])
