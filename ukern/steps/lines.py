"""Plans the kernels that work on whole lines: see templates/lines.j2."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..core.builder import Builder
from ..core.choices import size_class
from ..core.kernels import Kernel
from ..core.program import Fields, Job, Step, Work
from ..core.sizes import larger, smaller, typical
from ..core.views import Axis, View, ceil_div, merge_axes, round_up
from .blocks import TASKS_PER_THREAD, blocks
from .relayout import relayout

Axes = Sequence[int]
# The arithmetic for one element, by family: see EACH in elementwise.py.
EACH = {
    "softmax": {"f32": 9, "alu": 16},
    "norm": {"f32": 3, "alu": 4},
    "reduce": {"alu": 1},
    "scan": {"alu": 1},
}


class Lines(NamedTuple):
    """A function of a line: which kernels compute it, and the fields of its uk_lines_args."""

    family: str
    strategy: str  # for rows
    args: Fields
    type: str = "f32"

    def kernel(self, b: Builder, suffix: str, size: int) -> Kernel:
        name = self.family, self.type, self.strategy + suffix
        key = "/".join((*filter(None, name), size_class(size)))
        options: Sequence[Kernel] = b.target.usable(*name)
        if self.family != "scan":  # the others' multiply-adds round by the ISA
            options = b.choose.for_tiles(options)
        return b.choose.kernel(key, b.target.best(*name)[0], options)

    def work(self, elements: int, bytes: int) -> Work:
        each = EACH[self.family].items()
        return Work(bytes, operations=tuple([(name, count * elements) for name, count in each]))


class Layout(NamedTuple):
    """The loops over some views. Each axis has the strides of the target, the source and any more."""

    offsets: list[int]
    loops: list[Axis]
    lines: Axis
    along: list[Axis]  # a line, which a kernel needs to be one axis

    @classmethod
    def of(cls, views: Sequence[View], axes: Axes) -> "Layout":
        """Lines run forward along `axes`, and follow one another as they lie in the source."""
        shape, others = views[1].shape, [a for a in range(len(views[1].shape)) if a not in axes]
        ordered = [views[1], views[0], *views[2:]]

        def merged(chosen: Axes) -> tuple[list[Axis], list[int]]:
            parts = [view.broadcast(shape).transposed(chosen) for view in ordered]
            found, (source, target, *more) = merge_axes(parts)
            return [(n, to, of, *rest) for n, of, to, *rest in found], [target, source, *more]

        loops, offsets = merged(others)
        if len(axes) == 1 and shape[axes[0]] > 1:
            along = [(shape[axes[0]], *[view.broadcast(shape).strides[axes[0]] for view in views])]
        else:
            along, starts = merged(axes)
            offsets = [a + b - v.offset for a, b, v in zip(offsets, starts, views, strict=True)]
        lines = loops.pop() if loops else (1, *[0] * len(views))
        return cls(offsets, loops, lines, along or [(1, *[view.dtype.itemsize for view in views])])


def suffix_for(layout: Layout, reduces: bool = False) -> str | None:
    """That of the strategy whose vectors can take this layout, if there is one."""
    if len(layout.along) > 1:
        return None
    (count, *steps), (_, *strides) = layout.along[0], layout.lines
    in_columns = strides[:2] == [4, 4]
    if steps[1] == 4 and (reduces or steps[0] == 4) and not (count == 1 and in_columns):
        return ""
    return "columns" if in_columns else None


def dense_like(b: Builder, view: View, inner: Axes = ()) -> View:
    """A temporary of its shape, type and order in memory, but with these axes innermost."""
    order = sorted(range(len(view.shape)), key=lambda a: (a in inner, -abs(view.strides[a])))
    dense = b.temporary(tuple([view.shape[axis] for axis in order]), view.dtype.newbyteorder("="))
    return dense.transposed(sorted(range(len(order)), key=order.__getitem__))


def add_lines(
    b: Builder, function: Lines, suffix: str, layout: Layout, views: Sequence[View], **refs: View
) -> None:
    """The step itself. `refs` are the weight and the bias, of which the first is the third view."""
    offsets, loops, lines, [along] = layout
    elements = prod(views[1].shape)
    moved = sum({(view.slot, typical(view.offset)): view.nbytes for view in views[:2]}.values())
    kernel, costs = function.kernel(b, suffix, moved), b.target.costs
    nanoseconds = moved / costs.mapped_bytes_per_ns * 2
    if function.family in ("softmax", "scan"):
        nanoseconds = elements / costs.softmax_elements_per_ns
    threads, block = b.threads_for(function.family, nanoseconds), lines[0]
    if threads > 1:
        pieces = ceil_div(threads * TASKS_PER_THREAD, prod([axis[0] for axis in loops]))
        unit = kernel.columns if suffix else 4 if typical(along[0]) < 1024 else 1
        unit = round_up(unit, function.args.get("group", 1))
        block = smaller(round_up(ceil_div(block, pieces), unit), block)
    fields, tasks = blocks(views, offsets, loops, lines, along, (block, larger(along[0], 1)))
    args = {**function.args, "count": along[0]}
    for name, line, gap in zip(("output", "input", "weight"), lines[1:], along[1:], strict=False):
        args[f"{name}_strides"] = {"line": line, "step": gap}
    job: Fields = {"blocks": fields, "kernel": kernel.name, "args": args}
    job |= {name: view.ref for name, view in refs.items()}
    work = function.work(elements, moved)
    step = Step(function.family, Job("lines", job), tasks, threads, (kernel,), work)
    b.add(step._replace(result=views[0]) if function.family == "norm" and not suffix else step)


def through_rows(b: Builder, function: Lines, source: View, target: View, axes: Axes) -> None:
    """For a function that gives a line for a line, in any layout. `target` may be `source`."""
    layout = Layout.of((target, source), axes)
    native = source.dtype.isnative
    if native and (suffix := suffix_for(layout)) is not None:
        add_lines(b, function, suffix, layout, (target, source))
        return
    dense = dense_like(b, source, axes)
    relayout(b, source, dense)
    direct = suffix_for(Layout.of((target, dense), axes)) is not None
    through_rows(b, function, dense, target if direct else dense, axes)
    if not direct:
        relayout(b, dense, target)
    b.release(dense)


def softmax(b: Builder, source: View, target: View, axes: Axes, log: bool = False) -> None:
    if target.nbytes:
        through_rows(b, Lines("softmax", "log" * log, {}), source, target, axes)
