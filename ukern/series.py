"""Notices calls that differ only in some lengths, and plans once for a whole class of them."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from math import isqrt
from typing import Any

from ._native import lib
from .core.arrays import Array
from .core.choices import Chooser
from .core.general import General
from .core.linking import Linked
from .core.program import Program
from .core.sizes import Pinned, Range, Trace
from .core.views import Shape

Axis = tuple[int, int]  # an array's index, and one of its axes
Layout = tuple[Shape, Shape]
Classifier = Callable[[int], Range]  # gives a length its class
Planner = Callable[[Chooser, Sequence[Layout]], Program]

RECENT = 12  # calls to compare a new one with
EARLIER = 3  # an operator's calls in one series, before its length counts as free
MOST_CLASSES = 48
MOST_UNUSED = 8  # classes that have served one call alone; then no more are planned
STOPGAP_CALLS = 64  # of one shape, which by then has lost as much time as its own plan takes
MOST_COUNTED = 4096
# A class takes the workspace of its largest member. Past this, planning costs little beside the work.
MOST_WORKSPACE = 48 << 20


def _up_to(length: int, high: int, low: int) -> Range:
    return Range(length, isqrt(low * high), low, high)


def operator_class(length: int) -> Range:
    """Up to the next power of four."""
    high = max(4 ** (((length - 1).bit_length() + 1) // 2), 16)
    return _up_to(length, high, high // 4 + 1 if high > 16 else 2)


def image_class(length: int) -> Range:
    """Up to the next power of two, since tiles must fit an image that a network has shrunk."""
    high = 1 << (length - 1).bit_length()
    return _up_to(length, high, max(high // 2 + 1, 2))


def text_class(length: int) -> Range:
    """Few where planning costs most beside the work, and more where the workspace counts."""
    if length > 256:
        return image_class(length)
    return _up_to(length, 256, 17) if length > 16 else _up_to(length, 16, 2)


def _layouts(trace: Trace, arrays: Sequence[Array], lengths: dict[Axis, Any]) -> list[Layout]:
    """With these lengths, and the strides that follow from them. Guards hold all else to what it is."""
    layouts = []
    for i, array in enumerate(arrays):
        shape = tuple([lengths.get((i, axis), n) for axis, n in enumerate(array.shape)])
        strides: list[Any] = list(array.strides)
        dense, free = array.itemsize, array.itemsize
        for axis in sorted(range(array.ndim), key=lambda a: (strides[a], array.shape[a] > 1)):
            if strides[axis] == dense:
                strides[axis], dense, free = free, dense * array.shape[axis], free * shape[axis]
        for op, expected in (lib.UK_LENGTH, shape), (lib.UK_STRIDE, strides):
            for axis, value in enumerate(expected):
                trace.emit(lib.UK_EQUAL, trace.emit(op, i, axis), trace.register(value))
        layouts.append((shape, tuple(strides)))
    return layouts


class Series:
    """The calls of one operator or network whose arrays have the same ranks and types."""

    def __init__(self, class_of: Classifier) -> None:
        self._class_of, self.is_network = class_of, class_of is not operator_class
        self.classes: tuple[General, ...] = ()
        self._recent: deque[list[Shape]] = deque(maxlen=RECENT)
        self._last: tuple[Hashable, Linked | None] = None, None
        self._counts: dict[int, int] = {}
        self._pinned: set[Hashable] = set()  # axes with a class of lengths, that could not be free

    def find(self, key: Hashable, arrays: tuple[Array, ...]) -> Linked | None:
        """Only the last call's program is kept, so that memory does not grow with the lengths."""
        last_key, linked = self._last
        if key != last_key or not linked:
            linked = next(filter(None, (general.linked(arrays) for general in self.classes)), None)
            self._last = key, linked
        return linked

    def has_come_often(self, key: Hashable) -> bool:
        """Counts a call that a stopgap has served."""
        if len(self._counts) >= MOST_COUNTED:
            self._counts.clear()
        count = self._counts[hash(key)] = self._counts.get(hash(key), 0) + 1
        return count > STOPGAP_CALLS

    def _varying(self, shapes: list[Shape]) -> list[Axis]:
        """A network's axes that have changed; an operator's, if one length keeps changing."""
        changes: dict[tuple[Axis, ...], int] = {}
        for earlier in list(self._recent):
            changed = {
                (i, axis): (old, new)
                for i, pair in enumerate(zip(earlier, shapes, strict=True))
                for axis, (old, new) in enumerate(zip(*pair, strict=True))
                if old != new
            }
            if self.is_network or len(set(changed.values())) == 1:
                changes[tuple(changed)] = changes.get(tuple(changed), 0) + 1
        self._recent.append(shapes)
        if self.is_network:
            return sorted(set().union(*changes))
        return next((list(axes) for axes, count in changes.items() if count >= EARLIER), [])

    def _name(self, length: int, axes: list[Axis]) -> Hashable:
        return tuple(axes), self._class_of(length).high

    def plan(self, arrays: tuple[Array, ...], planner: Planner) -> General | None:
        """A program for this call's class, if it seems to have one. Raises what `planner` does."""
        by_length: dict[int, list[Axis]] = {}  # axes of one length are taken to be one size
        for i, axis in self._varying([array.shape for array in arrays]):
            by_length.setdefault(arrays[i].shape[axis], []).append((i, axis))
        if sum(general.uses < 2 for general in self.classes) >= MOST_UNUSED:
            return None
        # 0 and 1 are special to nearly every planner.
        while free := {
            length: axes
            for length, axes in sorted(by_length.items())
            if length > 1 and self._name(length, axes) not in self._pinned
        }:
            general, pinned = self._traced(arrays, free, planner)
            if general:
                self.classes = (general, *self.classes[: MOST_CLASSES - 1])
                return general
            names = [self._name(*variable) for variable in free.items()]
            self._pinned.update([name for i, name in enumerate(names) if pinned >> i & 1] or names)
        return None

    def _traced(
        self, arrays: tuple[Array, ...], free: dict[int, list[Axis]], planner: Planner
    ) -> tuple[General | None, int]:
        """Or else the variables that were pinned, if those are known."""
        chooser, sizes = Chooser(), dict[int, Any]()
        trace = Trace(bool(chooser.settings))
        for index, (length, axes) in enumerate(free.items()):
            if length - 1 in sizes:  # as a decoder's mask is, beside its cache
                sizes[length] = sizes[length - 1] + 1
            else:
                register = trace.emit(lib.UK_LENGTH, *axes[0])
                sizes[length] = trace.variable(index, register, self._class_of(length))
        lengths = {axis: sizes[length] for length, axes in free.items() for axis in axes}
        try:
            program = planner(chooser, _layouts(trace, arrays, lengths))
            if not trace.pinned and program.workspace_bytes <= MOST_WORKSPACE:
                return General(program, trace), 0
        except Pinned:
            pass
        except Exception:
            # NumPy words its own error for a Size. If the fault is the call's, this raises it again.
            planner(Chooser(), [(array.shape, array.strides) for array in arrays])
        finally:
            trace.close()
        return None, trace.pinned
