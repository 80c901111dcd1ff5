"""From an operator's arguments to a program, and from a program to a result.

An operator is a `compile` function, which plans from layouts alone, and a thin public function,
which makes its arguments hashable and hands them to `call`. With `repeatable` around that, C serves
a call that it has seen before, and none of this runs.
"""

from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._native import lib
from .core import tuning
from .core.arrays import Array, as_output
from .core.builder import Builder
from .core.choices import Chooser
from .core.linking import Linked, link
from .core.program import Bound, Interface, Program
from .core.threads import check_threads
from .core.views import FIRST_ARRAY, DType, Shape, View, dense_strides, held
from .series import Classifier, Layout, Series, operator_class
from .steps.relayout import relayout

MAX_CACHED_PROGRAMS = 256
MAX_CACHED_BYTES = 16 << 20  # of constants, such as per-channel scales
MAX_RESULT_BYTES = 2**62
OVERLAP_WORK: Any = 10_000  # how hard NumPy tries to prove that interleaved arrays are disjoint

if lib.uk_add_hot_calls(id(_native)):
    raise ImportError("ukern could not finish loading its extension")


class CallBuilder(Builder):
    """A builder that also knows the call's arrays."""

    def __init__(
        self, request: "Request", chooser: Chooser, overlaps: bool, layouts: Sequence[Layout] = ()
    ) -> None:
        super().__init__(check_threads(request.threads), chooser)
        arrays = request.arrays
        given = enumerate(layouts or [(a.shape, a.strides) for a in arrays])
        views = [View(FIRST_ARRAY + i, 0, *layout, arrays[i].dtype) for i, layout in given]
        self.inputs = views[: len(request.inputs)]
        self.given_out = None if request.out is None else views[-1]
        self.outputs: list[View] = []
        self.staging: View | None = None
        # An operator may set these, which Interface explains.
        self.elementwise = self.scalar = False
        self.wrap: Callable[[Sequence[Array]], Any] | None = None
        self.bound: Bound | None = None
        self.repacker: Callable[[], Callable[[], Any]] | None = None
        self._overlaps = overlaps

    def output(self, shape: Shape, dtype: DType) -> View:
        """Where to write the next result. Checks `out`, if the caller gave one."""
        out = self.given_out
        if out is None:
            if prod(shape) * dtype.itemsize > MAX_RESULT_BYTES:
                raise MemoryError(f"ukern cannot allocate a result of shape {shape}")
            slot = FIRST_ARRAY + len(self.inputs) + len(self.outputs)
            self.outputs.append(View(slot, 0, shape, dense_strides(shape, dtype.itemsize), dtype))
            return self.outputs[-1]
        if out.dtype != dtype and (dtype.names or out.dtype.newbyteorder() != dtype):
            raise TypeError(f"out has dtype {out.dtype}, but the result is {dtype}")
        if out.shape != shape:
            raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
        low, high = out.extent()
        if out.nbytes and (held(out).shape != shape or high - low < out.nbytes):
            raise ValueError(f"out has strides {out.strides}, so its elements overlap each other")
        self.outputs.append(out)
        if self._overlaps or out.dtype != dtype:
            self.staging = self.temporary(shape, dtype)
        return self.staging or out

    def program(self) -> Program:
        if self.given_out and self.staging:
            relayout(self, self.staging, self.given_out)
        interface = Interface(
            self.inputs, self.outputs, bool(self.given_out), self.elementwise, self.wrap,
            self.scalar, self.bound, self.repacker,
        )  # fmt: skip
        return self.finish(len(self.inputs) + len(self.outputs), interface)


Compile = Callable[..., None]  # (CallBuilder, *options, *input views)


class Request(NamedTuple):
    """One call of an operator, not yet planned."""

    compile: Compile
    options: tuple[Hashable, ...]
    inputs: tuple[Array, ...]
    out: Array | None
    threads: Any

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.inputs if self.out is None else (*self.inputs, self.out)

    def key(self) -> Hashable:
        """Requests with one key share a program."""
        layouts = _native.layouts(self.arrays, False)
        return self.compile, self.options, self.threads, len(self.inputs), layouts

    def series_key(self) -> Hashable:
        """The same, but for the arrays' sizes."""
        kinds = _native.layouts(self.arrays, True)
        return self.compile, self.options, self.threads, len(self.inputs), kinds

    def program(
        self, chooser: Chooser, layouts: Sequence[Layout] = (), overlaps: bool = False
    ) -> Program:
        """`layouts`, which may have free sizes, stand for those of the arrays."""
        b = CallBuilder(self, chooser, overlaps, layouts)
        self.compile(b, *self.options, *b.inputs)
        return b.program()

    def overlaps(self, program: Program, status: int) -> bool:
        """Whether `out` shares bytes with an input, given C's status. Raises for any other refusal."""
        if status == lib.UK_OVERLAP and self.out is not None:
            try:
                return any(np.shares_memory(a, self.out, OVERLAP_WORK) for a in self.inputs)
            except np.exceptions.TooHardError:
                return True
        if status == lib.UK_OUT_OF_BOUND and (bound := program.interface.bound):
            raise ValueError(bound.complaint(self.inputs[bound.input]))
        raise_for(status, program)
        return False


class Deferred(NamedTuple):
    """As an operator's `threads`, makes it return its Request in place of running."""

    threads: Any


class ProgramCache(dict[Hashable, Linked]):
    """The programs of recent calls; the oldest make room."""

    def __init__(
        self,
        most: int = MAX_CACHED_PROGRAMS,
        most_bytes: int = MAX_CACHED_BYTES,
        class_of: Classifier = operator_class,
    ) -> None:
        self._class_of = class_of
        self.series: dict[Hashable, Series] = {}
        self._most, self._most_bytes, self._bytes = most, most_bytes, 0
        self.repeats: dict[int, Any] = {}  # the calls that C knows: see `repeatable`
        tuning.followers[id(self)] = self

    def clear(self) -> None:
        super().clear()
        self.series.clear()
        self.repeats.clear()

    def planned(self, request: Request, overlaps: bool = False) -> Linked:
        key = request.key(), overlaps
        if (linked := self.get(key)) is None:
            if not overlaps and (linked := self._of_a_class(request, key)):
                return linked
            linked = link(request.program(Chooser(), overlaps=overlaps))
            # As plain data the steps take several times the memory, and nothing reads them again.
            linked = linked._replace(program=linked.program._replace(steps=[], decisions=[]))
            self._bytes += (size := linked.nbytes)
            if len(self) >= self._most or self._bytes > self._most_bytes:
                self._make_room(size)
            self[key] = linked
        return linked

    def _of_a_class(self, request: Request, key: Hashable) -> Linked | None:
        if (series := self.series.get(name := request.series_key())) is None:
            if len(self.series) >= self._most:
                self.series.clear()
            series = self.series[name] = Series(self._class_of)
        if linked := series.find(key, request.arrays):
            often = linked.program.is_stopgap and series.has_come_often(key)
            return None if often else linked
        if not (general := series.plan(request.arrays, request.program)):
            return None
        self._bytes += general.nbytes
        if self._bytes > self._most_bytes:
            self._make_room(0)
        return series.find(key, request.arrays)

    def _make_room(self, size: int) -> None:
        self.repeats.clear()
        classes = sum([g.nbytes for series in self.series.copy().values() for g in series.classes])
        if classes > self._most_bytes // 4:
            self.series.clear()
        else:
            size += classes
        # From a copy, since other threads may be adding theirs.
        for count, (key, linked) in enumerate(reversed(self.copy().items())):
            if count < self._most // 2 and size + linked.nbytes <= self._most_bytes // 2:
                size += linked.nbytes
            else:
                self.pop(key, None)
        self._bytes = size

    def run(self, request: Request, linked: Linked) -> Any:
        value = _native.run_call(linked.handle, request.arrays, False)
        if type(value) is int:
            if request.overlaps(linked.program, value):
                linked = self.planned(request, overlaps=True)
            value = _native.run_call(linked.handle, request.arrays, True)
            if type(value) is int:
                request.overlaps(linked.program, value)
        return value


PROGRAMS = ProgramCache()


def raise_for(status: int, program: Program) -> None:
    if status >= lib.UK_FIRST_FAULT:
        raise ValueError(program.faults[status - lib.UK_FIRST_FAULT])
    if status == lib.UK_NO_MEMORY:
        raise MemoryError("ukern could not allocate the workspace for this call")
    if status == lib.UK_READ_ONLY:
        raise ValueError("out is read-only; it must be a writeable array")


def call(
    compile: Compile,
    options: tuple[Hashable, ...],
    inputs: tuple[Array, ...],
    out: Any,
    threads: Any,
    programs: ProgramCache = PROGRAMS,
) -> Any:
    """Runs an operator."""
    deferred = type(threads) is Deferred
    threads = check_threads(threads.threads if deferred else threads)
    request = Request(compile, options, inputs, None if out is None else as_output(out), threads)
    if deferred:
        return request
    value = programs.run(request, programs.planned(request))
    return value if out is None else out
