"""Programs as plain data, which a back end turns into what C runs: linking.py or export/jobs.py.

A job's fields are those of its driver's struct in runtime/drivers/, by name. A nested struct is a
dict, and an array, or a pointer to one, a list. A kernel is its name, a table is bytes, and a place
in memory is a slot and an offset. Fields that are left out are zero.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .arrays import Array
from .choices import Decision
from .kernels import Kernel
from .sizes import smaller
from .views import View

Fields = dict[str, Any]
Operations = tuple[tuple[str, float], ...]  # counts, by the probe whose rate bounds them

ENDLESS = 2**62  # as a size, more than any; a back end with narrower sizes has its own

# Families of kernels.
MULTIPLYING = frozenset({"gemm", "dot", "axpy", "depthwise", "planar", "grouped", "blockwise"})


class Work(NamedTuple):
    """What a step cannot avoid doing. `ukern.limits` turns it into seconds."""

    bytes: int = 0  # each counted once, however often it is read or written
    multiply_adds: int = 0
    arithmetic: str = "f32"  # the probe whose rate bounds the multiply-adds
    operations: Operations = ()  # the arithmetic of what is not a product
    read: int = 0  # of the bytes, those known to be read, which may be slower than a mix
    tiles: int = 1  # the bytes come in this many separate parts, each of which may stay in a cache

    def beside(self, other: "Work", times: int) -> "Work":
        """This, and `other` on so many more tiles."""
        operations = dict(self.operations)
        for name, count in other.operations:
            operations[name] = operations.get(name, 0) + times * count
        return Work(
            self.bytes + times * other.bytes,
            self.multiply_adds + times * other.multiply_adds,
            (other if other.multiply_adds else self).arithmetic,
            tuple(operations.items()),
            self.read + times * other.read,
            self.tiles + times * other.tiles,
        )


class Job(NamedTuple):
    driver: str  # uk_drive_<driver> runs it, as a uk_<driver>_job
    fields: Fields


class Step(NamedTuple):
    label: str
    job: Job
    tasks: int
    threads: int
    kernels: Sequence[Kernel]
    work: Work
    phases: Sequence[str] = ()  # the names of the phases that the driver reports
    parts: Sequence[Any] = ()  # Steps: the layer behind each phase, or the program of each task
    result: View | None = None  # the float32 that it writes, if its job can take a uk_range of them

    @property
    def driver(self) -> str:
        return self.job.driver

    def fields(self) -> Fields:
        """Those that a uk_step and a uk_tile_step share."""
        multiplies = not MULTIPLYING.isdisjoint([kernel.family for kernel in self.kernels])
        return dict(driver=self.driver, job=self.job, tasks=self.tasks, multiplies=multiplies)


class Bound(NamedTuple):
    """The values of an int32 input must be in [-limit, limit), which every call checks."""

    input: int
    limit: int
    complaint: Callable[[Array], str]


class Interface(NamedTuple):
    """What a call from Python does around its program."""

    inputs: Sequence[View] = ()
    outputs: Sequence[View] = ()
    given_out: bool = False  # the caller gives the one output
    elementwise: bool = False  # then an input laid out as `out` may be `out` itself
    wrap: Callable[[Sequence[Array]], Any] | None = None  # makes the value from the outputs
    scalar: bool = False  # a plain call's new result of rank 0 is a NumPy scalar
    bound: Bound | None = None
    # Of a convolution: makes a call that packs its weights anew, for a profile to time.
    repacker: Callable[[], Callable[[], Any]] | None = None


class Program(NamedTuple):
    steps: list[Step]
    array_count: int
    arena_bytes: int  # shared by the steps
    scratch_bytes: int  # for each thread
    threads: int  # the most that any step uses
    thread_caps: int
    flush_subnormals: bool  # in the steps that multiply
    constants: list[Array]  # that of slot ~i is constants[i]
    constant_bytes: int  # of those that were made for this program alone
    nanoseconds: float  # a rough estimate
    decisions: list[Decision]
    interface: Interface
    faults: tuple[str, ...] = ()  # what each status from UK_FIRST_FAULT on means
    is_stopgap: bool = False  # it serves free sizes, but a program for fixed ones would be faster

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(k.name for step in self.steps for k in step.kernels))

    @property
    def workspace_bytes(self) -> int:
        return self.arena_bytes + self.threads * self.scratch_bytes

    def fields(self) -> Fields:
        """Of its uk_program."""
        return {
            "steps": [s.fields() | {"threads": smaller(s.threads, s.tasks)} for s in self.steps],
            "step_count": len(self.steps), "array_count": self.array_count,
            "arena_bytes": self.arena_bytes, "scratch_bytes": self.scratch_bytes,
            "threads": self.threads, "caps": self.thread_caps,
            "flush_subnormals": self.flush_subnormals,
        }  # fmt: skip
