"""From an operator's arguments to a program, and from a program to a result.

An operator is a `compile` function, which plans from layouts alone, and a thin public function,
which makes its arguments hashable and hands them to `call`.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy import empty, ndarray

from . import _native
from ._native import ffi, lib
from .core import tuning
from .core.arrays import ALIGN_FROM, Array, aligned_empty, as_output
from .core.choices import Chooser
from .core.program import Builder, Program
from .core.threads import check_threads
from .core.views import FIRST_ARRAY, DType, Shape, View, dense_strides
from .steps.relayout import relayout

MAX_CACHED_PROGRAMS = 256
MAX_CACHED_BYTES = 16 << 20  # of constants, such as per-channel scales
OVERLAP_WORK: Any = 10_000  # how hard NumPy tries to prove that interleaved arrays are disjoint

BRIEF = 64 << 10  # a program with fewer bytes and multiply-adds than this keeps the GIL

if lib.uk_add_hot_calls(id(_native)):
    raise MemoryError("ukern could not finish loading its extension")
_layouts, _run = _native.layouts, _native.run_program


class CallBuilder(Builder):
    """A builder that also knows the call's arrays."""

    def __init__(self, request: "Request", chooser: Chooser, overlaps: bool) -> None:
        super().__init__(check_threads(request.threads), chooser)
        out = request.out
        arrays = request.inputs if out is None else (*request.inputs, out)
        views = [
            View(FIRST_ARRAY + i, 0, a.shape, a.strides, a.dtype) for i, a in enumerate(arrays)
        ]
        self.inputs = views[: len(request.inputs)]
        self.given_out = None if out is None else views[-1]
        self.outputs: list[View] = []
        self.staging: View | None = None
        self.elementwise = False  # then an input laid out as `out` may be `out` itself
        self.wrap: Callable[[list[Array]], Any] | None = None
        self.repacker: Callable[[], Callable[[], Any]] | None = None
        self._overlaps = overlaps

    def output(self, shape: Shape, dtype: DType) -> View:
        """Where to write the next result. Checks `out`, if the caller gave one."""
        out = self.given_out
        if out is None:
            slot = FIRST_ARRAY + len(self.inputs) + len(self.outputs)
            self.outputs.append(View(slot, 0, shape, dense_strides(shape, dtype.itemsize), dtype))
            return self.outputs[-1]
        if out.dtype != dtype and (dtype.names or out.dtype.newbyteorder() != dtype):
            raise TypeError(f"out has dtype {out.dtype}, but the result is {dtype}")
        if out.shape != shape:
            raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
        low, high = out.extent()
        repeats = 0 in out.strides and any(
            n > 1 and not s for n, s in zip(shape, out.strides, strict=True)
        )
        if out.nbytes and (repeats or high - low < out.nbytes):
            raise ValueError(f"out has strides {out.strides}, so its elements overlap each other")
        self.outputs.append(out)
        if self._overlaps or out.dtype != dtype:
            self.staging = self.temporary(shape, dtype)
        return self.staging or out


Compile = Callable[..., None]  # (CallBuilder, *options, *input views)


class Request(NamedTuple):
    """One call of an operator, not yet planned."""

    compile: Compile
    options: tuple[Hashable, ...]
    inputs: tuple[Array, ...]
    out: Array | None
    threads: Any

    def program(self, chooser: Chooser, overlaps: bool = False) -> Program:
        b = CallBuilder(self, chooser, overlaps)
        self.compile(b, *self.options, *b.inputs)
        extents, out = ffi.NULL, b.given_out
        if out:
            if b.staging:
                relayout(b, b.staging, out)
            rows = [(*view.extent(), b.elementwise and view[2:] == out[2:]) for view in b.inputs]
            extents = b.new("uk_extent[]", [*rows, (*out.extent(), False)])
        c = b.finish(len(b.inputs) + len(b.outputs))
        outputs = [(view.shape, view.dtype, view.nbytes) for view in b.outputs]
        work = sum([max(step.work.bytes or BRIEF, step.work.multiply_adds) for step in b.steps])
        handle = int(ffi.cast("uintptr_t", c)), int(ffi.cast("uintptr_t", extents)), work < BRIEF
        return Program(
            c, b.steps, outputs, extents, b.wrap, chooser.decisions, b.keep, b.constant_bytes,
            handle, b.repacker,
        )  # fmt: skip

    def overlaps(self, status: int) -> bool:
        """Whether `out` shares bytes with an input, given what C made of their bounds."""
        if status == lib.UK_OVERLAP and self.out is not None:
            try:
                return any(np.shares_memory(a, self.out, OVERLAP_WORK) for a in self.inputs)
            except np.exceptions.TooHardError:
                return True
        raise_for(status)
        return False


class Deferred(NamedTuple):
    """As an operator's `threads`, makes it return its Request in place of running."""

    threads: Any


class ProgramCache(dict[Hashable, Program]):
    """The programs of recent calls; the oldest make room."""

    def __init__(self, most: int = MAX_CACHED_PROGRAMS) -> None:
        self._most, self._bytes = most, 0
        tuning.followers[id(self)] = self

    def planned(self, key: Hashable, request: Request, overlaps: bool = False) -> Program:
        program = self.get(key)
        if program is None:
            program = request.program(Chooser(), overlaps)
            self._bytes += program.constant_bytes
            if len(self) >= self._most or self._bytes > MAX_CACHED_BYTES:
                # A snapshot of the keys, since other threads may be adding theirs.
                for old in list(self)[: len(self) // 2 + 1]:
                    self.pop(old, None)
                self._bytes = sum(p.constant_bytes for p in [program, *list(self.values())])
            self[key] = program
        return program


PROGRAMS = ProgramCache()


def raise_for(status: int) -> None:
    if status == lib.UK_NO_MEMORY:
        raise MemoryError("ukern could not allocate the workspace for this call")
    if status == lib.UK_READ_ONLY:
        raise ValueError("out is read-only; it must be a writeable array")


def new_outputs(program: Program) -> list[Array]:
    outputs = []  # a comprehension would cost a call more
    for shape, dtype, size in program.outputs:
        outputs.append(empty(shape, dtype) if size < ALIGN_FROM else aligned_empty(shape, dtype))
    return outputs


def call(
    compile: Compile,
    options: tuple[Hashable, ...],
    inputs: tuple[Array, ...],
    given_out: Any,
    threads: Any,
    programs: ProgramCache = PROGRAMS,
) -> Any:
    """Runs an operator. This is the hot path of every one-shot call."""
    out = given_out if given_out is None or type(given_out) is ndarray else as_output(given_out)
    if threads is not None and type(threads) is not int:
        if type(threads) is Deferred:
            return Request(compile, options, inputs, out, threads.threads)
        threads = check_threads(threads)
    arrays = inputs if out is None else inputs + (out,)  # noqa: RUF005 (twice as quick)
    key = compile, options, threads, len(inputs), _layouts(arrays)
    program = programs.get(key) or programs.planned(
        key, Request(compile, options, inputs, out, threads)
    )

    if out is None:
        outputs = new_outputs(program)
        if status := _run(program.handle, (*inputs, *outputs), False):
            raise_for(status)
        return program.wrap(outputs) if program.wrap else outputs[0]

    if status := _run(program.handle, arrays, True):
        request = Request(compile, options, inputs, out, threads)
        if request.overlaps(status):
            program = programs.planned((key, "overlaps"), request, overlaps=True)
        raise_for(_run(program.handle, arrays, False))
    return given_out
