"""Programs, and the builder that planners add their steps to."""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._native import ffi, lib
from .arena import Arena
from .arrays import Array, address
from .choices import Chooser, Decision
from .kernels import Kernel
from .threads import planned_threads, run_time_caps
from .views import ABSOLUTE, ARENA, DType, Shape, View, dense_strides, round_up
from .work import Work as Work

# A thread is worth waking for this much estimated work. The tuner tries the other values.
NANOSECONDS_PER_THREAD = 20_000
THREAD_THRESHOLDS = (2_500, 5_000, 10_000, 20_000, 40_000, 80_000, 160_000)
MULTIPLYING = frozenset({"gemm", "dot", "depthwise", "planar"})  # families of kernels


class Step(NamedTuple):
    label: str
    driver: str  # uk_drive_<driver>
    job: Any
    tasks: int
    threads: int
    kernels: Sequence[Kernel]
    work: Work
    phases: Sequence[str] = ()  # the names of the phases that the driver reports
    parts: Sequence[Any] = ()  # Steps: the layer behind each phase, or the program of each task

    @property
    def multiplies(self) -> bool:
        """Whether it is, or holds, a product or a convolution."""
        return any(kernel.family in MULTIPLYING for kernel in self.kernels)


class Bound(NamedTuple):
    """The values of an int32 input must be in [-limit, limit), which every call checks."""

    input: int
    limit: int
    complaint: Callable[[Array], str]


class Program(NamedTuple):
    c: Any  # uk_program *
    steps: list[Step]
    outputs: list[View]
    call: Any  # uk_call *
    handle: int  # its address
    wrap: Callable[[Sequence[Array]], Any] | None  # makes the result, unless that is the one output
    bound: Bound | None
    decisions: list[Decision]
    keep: list[Any]  # owners of the memory that the steps point to
    constant_bytes: int
    # Of a convolution: makes a call that packs its weights anew, for a profile to time.
    repacker: Callable[[], Callable[[], Any]] | None

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(k.name for step in self.steps for k in step.kernels))

    @property
    def workspace_bytes(self) -> int:
        return int(self.c.arena_bytes + self.c.threads * self.c.scratch_bytes)


@cache
def driver(name: str) -> Any:
    return ffi.addressof(lib, f"uk_drive_{name}")


class Builder:
    def __init__(self, threads: int | None, chooser: Chooser) -> None:
        self.threads = threads
        self.choose = chooser
        self.steps: list[Step] = []
        self.keep: list[Any] = []
        self.arena = Arena()
        self.scratch_bytes = self.constant_bytes = 0
        self.flush_subnormals = False  # in the steps that multiply
        self.label = ""  # if set, names the steps that follow, as a network's layers do
        self.thread_threshold = NANOSECONDS_PER_THREAD
        self.nanoseconds = 0.0  # the steps' estimates together

    def new(self, ctype: str, value: Any) -> Any:
        """C data that lives as long as the program."""
        data = ffi.new(ctype, value)
        self.keep.append(data)
        return data

    def shared(self, array: Array) -> View:
        """An array that others hold too, such as weights, at its absolute address."""
        self.keep.append(array)
        return View(ABSOLUTE, address(array), array.shape, array.strides, array.dtype)

    def constant(self, array: Array) -> View:
        """An array made for this program alone."""
        self.constant_bytes += array.nbytes
        return self.shared(np.ascontiguousarray(array))

    def temporary(self, shape: Shape, dtype: DType) -> View:
        """A dense array in the arena, which all steps share."""
        offset = self.arena.take(prod(shape) * dtype.itemsize)
        return View(ARENA, offset, shape, dense_strides(shape, dtype.itemsize), dtype)

    def release(self, temporary: View) -> None:
        """Lets later steps reuse the memory of what `temporary` returned."""
        self.arena.release(temporary.offset)

    def need_scratch(self, size: int) -> None:
        self.scratch_bytes = max(self.scratch_bytes, round_up(size, 64))

    def threads_for(self, key: str, nanoseconds: float) -> int:
        """How many threads a step of this estimated length gets."""
        self.nanoseconds += nanoseconds
        if self.threads == 1 or nanoseconds < 2 * THREAD_THRESHOLDS[0]:
            return 1
        default = self.thread_threshold if self.threads is None else THREAD_THRESHOLDS[0]
        each = self.choose.pick(key, "nanoseconds_per_thread", default, THREAD_THRESHOLDS)
        most = int(nanoseconds // each)
        return 1 if most < 2 else min(most, self.threads or planned_threads())

    def add(self, step: Step) -> None:
        if step.tasks:
            self.steps.append(step._replace(label=self.label) if self.label else step)

    def finish(self, array_count: int) -> Any:
        """The uk_program."""
        rows = [
            (driver(s.driver), s.job, s.tasks, min(s.threads, s.tasks), s.multiplies)
            for s in self.steps
        ]
        threads = max([row[3] for row in rows], default=1)
        return ffi.new(
            "uk_program *",
            (
                self.new("uk_step[]", rows), len(rows), self.arena.size, self.scratch_bytes,
                threads, run_time_caps(self.threads), self.flush_subnormals, array_count,
            ),
        )  # fmt: skip
