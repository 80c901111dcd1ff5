"""Copies that move one element, or one contiguous run, at a time. They serve any strides."""

from math import prod

from ..core.builder import Builder
from ..core.choices import size_class
from ..core.program import Job, Step, Work
from ..core.sizes import smaller, typical
from ..core.views import Axis
from .blocks import ONE, Views, blocks, loop, nearness, share


def _near_axes(loops: list[Axis]) -> list[Axis]:
    """The last loops: those within a cache line on either side, or enough to fill a kernel call."""
    count = 1
    while count < len(loops) and (
        nearness(loops[-count - 1]) < 64
        or count < 2
        or prod(typical(a[0]) for a in loops[-count:]) < 256
    ):
        count += 1
    return loops[-count:]


def add_copy(b: Builder, views: Views, offsets: list[int], axes: list[Axis], size: int) -> None:
    total = views[0].nbytes
    key = f"copy/{size_class(size)}/{size_class(total)}"
    default = b.target.best("copy", "x8")[1]
    kernel = b.choose.kernel(key, default, b.target.usable("copy", "x8"))
    costs = b.target.costs
    moving = total / costs.copied_bytes_per_ns + total / size / costs.copied_elements_per_ns
    threads = b.threads_for(key, moving)
    loops, layers = sorted(axes, key=nearness, reverse=True), ONE
    if loops and typical(size) < 1024:
        near = _near_axes(loops)
        loops = loops[: -len(near)]
        columns, rows = sorted([ONE, *near], key=lambda axis: typical(axis[0]))[-2:]
        if rest := [axis for axis in near if axis is not rows and axis is not columns]:
            layers = rest.pop()
        loops += rest
        # The kernel takes a few rows at once, which should be the nearer side in the target.
        (down, apart, _), (along, near_by, _) = map(typical, rows), map(typical, columns)
        if columns is not ONE and (apart > near_by) == (min(down, along) >= 4):
            rows, columns = columns, rows
        most_across = b.choose.pick(key, "columns", 256, (32, 64, 256, 1024))
        across = smaller(columns[0], most_across if typical(rows[0]) >= 8 else 4 * most_across)
        block = max(64, 4096 // typical(across) // 64 * 64), across
    else:
        rows, columns, size = loops.pop() if loops else ONE, (size, 1, 1), 0
        block = share(threads, loops, rows[0], columns[0], 4096)
    fields, tasks = blocks(views, offsets, loops, rows, columns, block)
    args = {"blocks": fields, "kernel": kernel.name, "size": size, "layers": loop(layers)}
    b.add(Step("copy", Job("copy", args), tasks, threads, (kernel,), Work(2 * total)))
