"""The builder that planners add their steps to."""

from collections.abc import Hashable
from math import prod
from typing import Any

import numpy as np

from .._native import lib
from .arena import Arena
from .arrays import Array
from .choices import Chooser
from .program import Interface, Program, Step
from .sizes import bound, typical
from .views import ARENA, DType, Shape, View, dense_strides, round_up

# Nanoseconds of estimated work for each thread: the values that the tuner tries.
THREAD_THRESHOLDS = (2_500, 5_000, 10_000, 20_000, 40_000, 80_000, 160_000)


class Constants:
    """Those of a program and of the programs within it."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.slots: dict[int, int] = {}  # by id
        self.own_bytes = 0
        self.templates: dict[Hashable, list[Any]] | None = None  # a network's: see alike.py
        self.faults: dict[str, int] = {}  # the status for each message


class Builder:
    def __init__(
        self, threads: int | None, chooser: Chooser, constants: Constants | None = None
    ) -> None:
        self.threads, self.choose, self.target = threads, chooser, chooser.target
        self.constants = constants or Constants()
        self.steps: list[Step] = []
        self.arena = Arena()
        self.scratch_bytes = 0
        self.flush_subnormals = False  # in the steps that multiply
        self.may_round = False  # a network's products of two tensors may work in bfloat16
        self.is_stopgap = False  # see Program
        self.label = ""  # if set, names the steps that follow, as a network's layers do
        self.nanoseconds = 0.0  # the steps' estimates together

    def inner(self, threads: int | None) -> "Builder":
        """For a program that one of this one's steps runs."""
        inner = Builder(threads, self.choose, self.constants)
        inner.may_round = self.may_round
        return inner

    def shared(self, array: Array) -> View:
        """A constant that others hold too, such as weights."""
        arrays = self.constants.arrays
        slot = self.constants.slots.setdefault(id(array), ~len(arrays))
        if ~slot == len(arrays):
            arrays.append(array)
        return View(slot, 0, array.shape, array.strides, array.dtype)

    def constant(self, array: Array) -> View:
        """A constant made for this program alone."""
        self.constants.own_bytes += array.nbytes
        return self.shared(np.ascontiguousarray(array))

    def fault(self, message: str) -> int:
        """A status with which a driver may end the run. The call then raises this ValueError."""
        faults = self.constants.faults
        return faults.setdefault(message, lib.UK_FIRST_FAULT + len(faults))

    def temporary(self, shape: Shape, dtype: DType) -> View:
        """A dense array in the arena, which all steps share."""
        offset = self.arena.take(bound(prod(shape) * dtype.itemsize))
        return View(ARENA, offset, shape, dense_strides(shape, dtype.itemsize), dtype)

    def release(self, temporary: View) -> None:
        """Lets later steps reuse the memory of what `temporary` returned."""
        self.arena.release(temporary.offset)

    def need_scratch(self, size: int) -> None:
        self.scratch_bytes = max(self.scratch_bytes, round_up(bound(size), 64))

    @property
    def most_threads(self) -> int:
        return self.threads or self.target.threads

    def threads_for(self, key: str, nanoseconds: float) -> int:
        """How many threads a step of this estimated length gets."""
        nanoseconds = typical(nanoseconds)
        self.nanoseconds += nanoseconds
        if self.threads == 1 or nanoseconds < 2 * THREAD_THRESHOLDS[0]:
            return 1
        default = self.target.costs.ns_per_thread if self.threads is None else THREAD_THRESHOLDS[0]
        each = self.choose.pick(key, "nanoseconds_per_thread", default, THREAD_THRESHOLDS)
        most = int(nanoseconds // each)
        return 1 if most < 2 else min(most, self.most_threads)

    def add(self, step: Step) -> None:
        if step.tasks:
            self.steps.append(step._replace(label=self.label) if self.label else step)

    def finish(self, array_count: int, interface: Interface | None = None) -> Program:
        threads = max([min(step.threads, bound(step.tasks)) for step in self.steps], default=1)
        caps = self.target.thread_caps if self.threads is None else 0  # a stated count is obeyed
        return Program(
            self.steps, array_count, self.arena.size, self.scratch_bytes, threads, caps,
            self.flush_subnormals, self.constants.arrays, self.constants.own_bytes,
            self.nanoseconds, self.choose.decisions, interface or Interface(),
            tuple(self.constants.faults), self.is_stopgap,
        )  # fmt: skip
