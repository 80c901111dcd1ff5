"""Plans moves between a table and an array, at places that indices give when the program runs."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..core.arrays import FLOAT32
from ..core.builder import Builder
from ..core.choices import size_class
from ..core.program import Fields, Job, Step, Work
from ..core.sizes import is_free
from ..core.views import View, merge_axes
from .blocks import blocks, share
from .elementwise import Map

INDICES_PER_NS = 0.7


class Places(NamedTuple):
    """Elements of a table. Both views have the shape of the array that is read from it or written."""

    table: View  # where each element would be if its indices were 0
    indices: View  # of each element, the first: int32 or int64
    axes: Sequence[tuple[int, int]]  # the length and the stride of what each of its indices counts
    index_stride: int = 0  # from one of its indices to the next
    complaint: str = ""  # what the error says of the node, where an index out of range means more


def along(table: View, axis: int, indices: View) -> Places:
    """As numpy.take."""
    shape = table.shape[:axis] + indices.shape + table.shape[axis + 1 :]
    before, after = table.strides[:axis], table.strides[axis + 1 :]
    return Places(
        table.as_strided(shape, before + (0,) * len(indices.shape) + after),
        indices.as_strided(shape, (0,) * axis + indices.strides + (0,) * len(after)),
        [(table.shape[axis], table.strides[axis])],
    )


def _job(b: Builder, name: str, array: View, places: Places, threads: int) -> tuple[Fields, int]:
    """The fields of a uk_indexed, and its tasks. A row is a run that both sides hold densely."""
    views = array, places.table, places.indices
    loops, offsets = merge_axes(views)
    dense = array.dtype.itemsize, places.table.dtype.itemsize, 0
    columns = loops.pop() if loops and loops[-1][1:] == dense else (1, *dense)
    rows = loops.pop() if loops else (1, 0, 0, 0)
    block = share(threads, loops, rows[0], columns[0], 1024)
    walked, tasks = blocks(views, offsets, loops, rows, columns, block)
    lengths = [length for length, _ in places.axes]
    axis = "its axis"
    if places.table.slot < 0 and not is_free(*lengths):  # any other may differ from call to call
        axis = f"an axis of length {' or '.join(map(str, lengths))}"
    complaint = places.complaint or f"has an index outside {axis}"
    fields = {
        "blocks": walked, "depth": len(places.axes), "index_size": places.indices.dtype.itemsize,
        "axes": [{"count": n, "stride": [stride, places.index_stride]} for n, stride in places.axes],
        "fault": b.fault(f"{name} {b.label!r} {complaint}"),
    }  # fmt: skip
    return fields, tasks


def gather(b: Builder, name: str, places: Places, target: View) -> None:
    """A float16 table may have a float32 target. `name` is the operator's, for the error."""
    if not (total := target.nbytes):
        return
    widens = places.table.dtype.itemsize == 2 and target.dtype == FLOAT32
    type = "f16" if widens else "x8"
    key = f"gather/{type}/{size_class(total)}"
    kernel = b.choose.kernel(key, b.target.best("gather", type)[0], b.target.usable("gather", type))
    picks = prod(n for n, s in zip(target.shape, places.indices.strides, strict=True) if s)
    time = total / b.target.costs.copied_bytes_per_ns + picks / INDICES_PER_NS
    threads = b.threads_for(key, time)
    indexed, tasks = _job(b, name, target, places, threads)
    units = places.table.dtype.itemsize // kernel.element_size
    job = Job("gather", {"indexed": indexed, "kernel": kernel.name, "units": units})
    b.add(Step("gather", job, tasks, threads, (kernel,), Work(total + places.table.nbytes)))


def scatter(b: Builder, name: str, source: View, places: Places, combine: Map | None) -> None:
    """Replaces the table's elements, or combines them with these. One thread, as indices may repeat."""
    if not source.nbytes:
        return
    b.nanoseconds += source.nbytes / b.target.costs.copied_bytes_per_ns
    indexed, tasks = _job(b, name, source, places, 1)
    fields: Fields = {"indexed": indexed}
    kernels = b.target.best(*combine[:3])[:1] if combine else ()
    if combine:
        fields |= {"kernel": kernels[0].name, "params": combine.params}
    b.add(Step("scatter", Job("scatter", fields), tasks, 1, kernels, Work(2 * source.nbytes)))
