"""Plans an elementwise kernel over views of any strides, with broadcasting, and counts its work."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from math import prod
from typing import NamedTuple

from ..core.builder import Builder
from ..core.choices import size_class
from ..core.kernels import Kernel
from ..core.program import Fields, Job, Operations, Step, Work
from ..core.sizes import is_free, typical
from ..core.target import Target
from ..core.views import Axis, View, held, merge_axes
from .blocks import blocks, share
from .relayout import relayout

# The arithmetic that each elementwise kernel needs for one element, by the probe that bounds it.
# "f32" and "f64" count what takes a multiplier, and "alu" every step of the formula, in 32-bit lanes:
# a step on bytes is a quarter. Where instruction sets differ, the count is the most frugal one's.
# By family and strategy; a strategy of None stands for the family's others.
EACH: dict[tuple[str, str | None], dict[str, float]] = {
    ("activation", "clamp"): {"alu": 2},
    ("activation", "hardsigmoid"): {"alu": 3},
    ("activation", "hardswish"): {"alu": 4},
    ("activation", "sigmoid"): {"f32": 8, "div": 1, "alu": 14},
    ("activation", "silu"): {"f32": 9, "div": 1, "alu": 16},
    ("activation", "tanh"): {"f32": 10, "div": 1, "alu": 21},
    ("activation", "gelu"): {"f32": 16, "alu": 21},
    ("activation", "gelutanh"): {"f32": 12, "div": 1, "alu": 21},
    ("activation", "mish"): {"f32": 15, "div": 2, "alu": 28},
    ("activation", "swish"): {"f32": 10, "div": 1, "alu": 18},
    ("activation", "erf"): {"f32": 22, "alu": 32},
    ("activation", "exp"): {"f32": 11, "alu": 18},
    ("activation", "log"): {"f32": 12, "alu": 26},
    ("activation", None): {"alu": 1},
    ("bivariate", None): {"alu": 2},
    ("arithmetic", "div"): {"div": 1, "alu": 3},
    ("arithmetic", None): {"alu": 3},
    ("binary", None): {"alu": 0.25},
    ("compare", None): {"alu": 1},
    ("select", None): {"alu": 1},
    ("cast", None): {"alu": 0.25},
    ("convert", None): {"alu": 1},
    ("qadd", "double"): {"f64": 3, "alu": 20},
    ("qadd", "split"): {"f32": 2, "div": 1, "alu": 10},
    ("qadd", None): {"alu": 4},
    ("qmul", None): {"f32": 1, "alu": 6},
    ("quantise", "f32"): {"alu": 3},
    ("quantise", "x8"): {"div": 1, "alu": 5},
}
# A look-up shuffles each piece of its table, and merges what that found.
TABLE_PIECES = {"wide_table": 4, "permute": 2}  # by capability
MOST_TABLE_PIECES = 16
TABLE_STEPS = 2200  # the wait between making a table and using it, as that many steps of a formula
PACKED_ROW = 32  # bytes; the ISAs with longer vectors have masks, which make a tail cheap


@lru_cache(256)
def _operations(target: Target, family: str, strategy: str, elements: int) -> Operations:
    if family == "lookup":
        kernel = target.best(family, "x8")[0]
        most = MOST_TABLE_PIECES if kernel.vector_bytes >= 16 else 1
        offered = [count for name, count in TABLE_PIECES.items() if name in kernel.capabilities]
        return (("alu", elements * (2 * min([most, *offered]) - 1) / 4),)
    each = EACH.get((family, strategy)) or EACH.get((family, None), {})
    return tuple([(name, count * elements) for name, count in each.items()])


class Map(NamedTuple):
    """An elementwise operation: which kernels compute it, and the fields of its uk_map_params."""

    family: str
    type: str
    strategy: str
    params: Fields

    def kernel(self, b: Builder, size: int) -> Kernel:
        """For a step that moves this many bytes."""
        name = self.family, self.type, self.strategy
        key = "/".join((*filter(None, name), size_class(size)))
        options: Sequence[Kernel] = b.target.usable(*name)
        if self.family in ("activation", "bivariate"):  # they round by the ISA
            options = b.choose.for_tiles(options) or options  # some are scalar only
        return b.choose.kernel(key, b.target.best(*name)[:2][-1], options)

    def work(self, target: Target, elements: int, bytes: int) -> Work:
        return Work(
            bytes, operations=_operations(target, self.family, self.strategy, typical(elements))
        )


LOOKUP = Map("lookup", "x8", "", {})


def elementwise(b: Builder, operation: Map, out: View, *inputs: View) -> None:
    """out = operation(inputs), where the inputs broadcast to the shape of `out`."""
    if not out.nbytes:
        return
    views = [out, *[view.broadcast(out.shape) for view in inputs]]
    axes, offsets = merge_axes(views)
    if not axes:
        axes = [(1, *[view.dtype.itemsize for view in views])]
    # From here on the views have the merged axes, so that their copies can be dense in that order.
    shape = tuple([axis[0] for axis in axes])

    def merged(i: int) -> View:
        strides = tuple([axis[i + 1] for axis in axes])
        return View(views[i].slot, offsets[i], shape, strides, views[i].dtype)

    columns = axes[-1]
    if columns[1] != out.dtype.itemsize:
        dense = b.temporary(shape, out.dtype)
        elementwise(b, operation, dense, *map(merged, range(1, len(views))))
        relayout(b, dense, merged(0))
        b.release(dense)
        return
    for i in range(1, len(views)):
        # A kernel with two inputs can repeat either along a row.
        if columns[i + 1] != views[i].dtype.itemsize and (columns[i + 1] or len(inputs) == 1):
            others = [merged(j) for j in range(len(views))]
            others[i] = _contiguous(b, others[i])
            elementwise(b, operation, *others)
            b.release(others[i])
            return
    costs = b.target.costs
    # Free sizes cannot say how many rows to join.
    many = (
        len(axes) > 1
        and not is_free(columns[0], axes[-2][0])
        and axes[-2][0] >= costs.fewest_joined_rows
    )
    ragged = many and columns[0] < costs.ragged_row and columns[0] * columns[1] % 64
    short = many and (ragged or columns[0] < costs.short_row)
    if short:
        whole = [merged(i) for i in range(len(views))]
        if _join_rows(b, operation, whole) or _pack_rows(b, operation, whole):
            return
    _add_map(b, operation, views, offsets, axes)


def _contiguous(b: Builder, view: View) -> View:
    """A dense copy of what the view holds; broadcast axes but the last stay broadcast."""
    outer = zip(view.shape[:-1], view.strides, strict=False)
    kept = (*[n if s else 1 for n, s in outer], view.shape[-1])
    copy = b.temporary(kept, view.dtype)
    relayout(b, view.as_strided(kept, view.strides), copy)
    return copy.broadcast(view.shape)


def _join_rows(b: Builder, operation: Map, views: list[View]) -> bool:
    """Where only a broadcast keeps short rows apart, spells out enough of it to join them."""
    (*outer, rows, count), costs = views[0].shape, b.target.costs
    apart = [i for i, v in enumerate(views) if v.strides[-2] != count * v.strides[-1]]
    if any(all(views[i].strides[-2:]) for i in apart):
        return False
    periodic = all(views[i].strides[-2] == 0 for i in apart)
    if not periodic and count >= costs.short_row:
        return False
    together = min(rows // 4, max(8, costs.joined_row // count)) // 8 * 8 if periodic else rows
    for i in apart:
        view = views[i]
        kept = (n if s else 1 for n, s in zip(outer, view.strides, strict=False))
        copy = b.temporary((*kept, together, count), view.dtype)
        relayout(b, view.as_strided(copy.shape, view.strides), copy)
        views[i] = copy.broadcast((*outer, together, count))

    for start, groups, length in ((0, rows // together, together), (-1, 1, rows % together)):
        joined = []
        for i, view in enumerate(views):
            *strides, row, column = view.strides
            step = 0 if i in apart else row
            shape, shift = (*outer, groups, length * count), (rows - length) * step * -start
            joined.append(view.as_strided(shape, (*strides, together * step, column), shift))
        elementwise(b, operation, *joined)
    for i in apart:
        b.release(views[i])
    return True


def _pack_rows(b: Builder, operation: Map, views: list[View]) -> bool:
    """Rows of bytes that fill no vector are slower than copies that close the gaps between them."""
    out, narrowest = views[0], min([view.dtype.itemsize for view in views])
    if narrowest > 1 or out.shape[-1] >= min(b.target.vector_bytes, PACKED_ROW):
        return False
    if any(0 in view.strides[-2:] for view in views):
        return False
    apart = [v.strides[-2] != out.shape[-1] * v.strides[-1] for v in views]
    if not any(apart):
        return False
    dense = [
        b.temporary(v.shape, v.dtype) if gaps else v for v, gaps in zip(views, apart, strict=True)
    ]
    for view, copy in compress(zip(views[1:], dense[1:], strict=True), apart[1:]):
        relayout(b, view, copy)
    elementwise(b, operation, *dense)
    if apart[0]:
        relayout(b, dense[0], out)
    for copy in compress(dense, apart):
        b.release(copy)
    return True


def _lookup_for(b: Builder, operation: Map, columns: Axis, moved: int) -> Kernel | None:
    """Where a byte repeats along long rows, a table of its 256 results may cost less than computing each."""
    if operation.family not in ("qadd", "qmul") or columns[2:].count(0) != 1:
        return None
    count = typical(columns[0])

    def steps(family: str, strategy: str, elements: int) -> float:
        return dict(_operations(b.target, family, strategy, elements))["alu"]

    own = operation.family, operation.strategy
    gains = steps("lookup", "", count) + steps(*own, 256) + TABLE_STEPS < steps(*own, count)
    return LOOKUP.kernel(b, moved) if gains else None


def _add_map(
    b: Builder, operation: Map, views: Sequence[View], offsets: list[int], axes: list[Axis]
) -> None:
    *loops, columns = axes
    rows = loops.pop() if loops else (1, 0, 0, 0)
    moved = sum([view.nbytes for view in views])
    kernel, lookup = operation.kernel(b, moved), _lookup_for(b, operation, columns, moved)
    # Neither what a broadcast repeats counts twice, nor an operand that is also the result.
    touched = {(view.slot, typical(view.offset)): held(view).nbytes for view in views}
    work = (LOOKUP if lookup else operation).work(
        b.target, prod(views[0].shape), sum(touched.values())
    )
    costs, lanes = b.target.costs, b.target.vector_bytes // 4
    computing = dict(work.operations).get("alu", 0) / lanes / costs.cycles_per_ns
    threads = b.threads_for(
        operation.family, max(typical(moved) / costs.mapped_bytes_per_ns, computing)
    )
    block = share(threads, loops, rows[0], columns[0], 256)
    fields, tasks = blocks(views, offsets, loops, rows, columns, block)
    params = operation.params
    if 0 in columns[2:]:
        params = {**params, "a_repeats": columns[2] == 0, "b_repeats": columns[-1] == 0}
    job, used = {"blocks": fields, "kernel": kernel.name, "params": params}, [kernel]
    if lookup:
        job["lookup"], used = lookup.name, [kernel, lookup]
    b.add(Step(operation.family, Job("map", job), tasks, threads, used, work))
