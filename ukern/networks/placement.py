"""Where each tensor of a shaped graph lies, and for how long.

A tensor keeps the file's shape; its layout is in its strides. So a transpose is a view, and so is
any reshape that strides can express. Memory goes back to the arena after its last use.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ..core.builder import Builder
from ..core.sizes import typical
from ..core.views import ARENA, DType, Shape, View, dense_strides
from ..steps.relayout import staged
from .tensors import Name

# A part is made within a whole only where its rows there have this many bytes,
SHORTEST_RUN = 32
# and has the whole's memory taken early only if that is at most so many times its own.
MOST_GROWTH = 8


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
    ordered = iter(sorted(held, key=lambda axis: -abs(typical(view.strides[axis]))))
    return [next(ordered) if axis in held else axis for axis in range(len(view.shape))]


def ordered_view(shape: Shape, dtype: DType, order: Sequence[int], offset: int = 0) -> View:
    """Dense, with its axes in this order in memory."""
    laid = tuple([shape[axis] for axis in order])
    dense = View(ARENA, offset, laid, dense_strides(laid, dtype.itemsize), dtype)
    return dense.transposed(sorted(range(len(order)), key=order.__getitem__))


def ordered_temporary(b: Builder, shape: Shape, dtype: DType, order: Sequence[int]) -> View:
    return ordered_view(shape, dtype, order, b.temporary(shape, dtype).offset)


def _suits(view: View, order: Sequence[int]) -> bool:
    """Whether what wants its axes in this order finds long enough rows here."""
    run = view.dtype.itemsize
    for axis in reversed(order):
        if view.shape[axis] > 1 and view.strides[axis] != run:
            return run >= SHORTEST_RUN
        run *= view.shape[axis]
    return True


def coincide(a: View, b: View) -> bool:
    steps = zip(a.shape, a.strides, b.strides, strict=True)
    return a.ref == b.ref and all(n == 1 or s == t for n, s, t in steps)


class Part(NamedTuple):
    """How a tensor could lie within a later one."""

    whole: Name
    view: Callable[[View], View | None]  # its place, from the whole's
    order: Callable[[Sequence[int]], Sequence[int] | None]  # of the whole's axes, from its own


@dataclass
class Placement:
    b: Builder
    shapes: Mapping[Name, Shape]
    uses: Mapping[Name, int]
    homes: Mapping[Name, View]  # what only becomes an output is made in the output's own memory
    parts: Mapping[Name, Part]
    views: dict[Name, View]
    _rooms: dict[Name, View] = field(default_factory=dict)  # of tensors that are not yet made
    _temporaries: dict[Name, View] = field(default_factory=dict)  # that each lies in
    _holds: Counter[int] = field(default_factory=Counter)  # uses to come, by offset in the arena

    def room(self, name: Name, dtype: DType, order: Sequence[int]) -> View:
        """Where a tensor will be. Unless a part of it has settled that, it gets this order."""
        wholes = [(name, order)]  # each lies in the next, if that suits it
        while name not in self._rooms and (whole := self._whole(name, dtype, order)):
            wholes.append(whole)
            name, order = whole
        outer: Name = None
        for name, order in reversed(wholes):
            if name not in self._rooms:
                view = self.homes.get(name)
                if not view and outer is not None:
                    view = self.parts[name].view(self._rooms[outer])
                    view = view if view and _suits(view, order) else None
                within = outer if view else None
                view = view or ordered_temporary(self.b, self.shapes[name], dtype, order)
                self._rooms[name] = view._replace(dtype=dtype)  # an int8 output is just bytes
                self._enter(name, view, within, 1)
            outer = name
        return self._rooms[name]

    def _whole(
        self, name: Name, dtype: DType, order: Sequence[int]
    ) -> tuple[Name, Sequence[int]] | None:
        """What a tensor should be made within, and the order that it would like that to have."""
        part = None if name in self.homes else self.parts.get(name)
        if not part or (wanted := part.order(order)) is None:
            return None
        if part.whole not in self._rooms and part.whole not in self.homes:
            shape = self.shapes[part.whole]
            view = part.view(ordered_view(shape, dtype, wanted))
            if not (view and _suits(view, order)) or prod(shape) > MOST_GROWTH * prod(view.shape):
                return None
        return part.whole, wanted

    def _enter(self, name: Name, view: View, within: Name, holds: int) -> None:
        if view.slot == ARENA:
            temporary = self._temporaries[name] = self._temporaries.get(within, view)
            self._holds[temporary.offset] += holds
        else:
            self._temporaries.pop(name, None)

    def _leave(self, temporary: View | None) -> None:
        if temporary:
            self._holds[temporary.offset] -= 1
            if not self._holds[temporary.offset]:
                self.b.release(temporary)

    def hold(self, name: Name, view: View, within: Name = None) -> View:
        """Records where a tensor is: within another, or else at the start of a temporary."""
        reserved = self._temporaries.get(name) if self._rooms.pop(name, None) else None
        self.views[name] = view
        self._enter(name, view, within, max(self.uses[name], 1))
        self._leave(reserved)
        return view

    def share_memory(self, names: Sequence[Name]) -> bool:
        """Whether these all lie in one temporary."""
        found = {held and held.offset for held in map(self._temporaries.get, names)}
        return len(found) == 1 and None not in found

    def done(self, inputs: Sequence[Name], outputs: Sequence[Name]) -> None:
        """Frees what a node was the last to read, and those of its outputs that nothing reads."""
        for name in *inputs, *[name for name in outputs if not self.uses[name]]:
            self._leave(self._temporaries.get(name))


class Site(NamedTuple):
    """A node as it is lowered. Each output must be given a place, by `make`, `adopt` or `alias`."""

    b: Builder
    placement: Placement
    inputs: tuple[Name, ...]
    outputs: tuple[Name, ...]
    dtypes: tuple[DType, ...]

    def shape(self, output: int = 0) -> Shape:
        return self.placement.shapes[self.outputs[output]]

    def inputs_share_memory(self) -> bool:
        return self.placement.share_memory(self.inputs)

    def make(self, order: Sequence[int] | None = None, output: int = 0) -> View:
        """New room, with its axes in this order in memory unless it is, or lies in, an output of the
        model or a Concat. It need not be dense."""
        name, order = self.outputs[output], order or range(len(self.shape(output)))
        return self.placement.hold(
            name, self.placement.room(name, self.dtypes[output], order), name
        )

    def adopt(self, temporary: View, output: int = 0) -> View:
        """The output is a temporary that the operator has made."""
        return self.placement.hold(self.outputs[output], temporary)

    def alias(self, view: View, output: int = 0) -> View:
        """The output is this view of the first input."""
        return self.placement.hold(self.outputs[output], view, self.inputs[0])
