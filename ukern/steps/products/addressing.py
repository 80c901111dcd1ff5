"""Brings a product's views into forms that the driver can address."""

from collections.abc import Sequence
from math import prod

from ...core.builder import Builder
from ...core.formats import Format
from ...core.views import Axis, View, dense_strides, held, merge_axes
from ..elementwise import elementwise
from ..maps import convert
from ..relayout import relayout, staged
from .operands import Operand, format_of
from .panels import unpack

Folded = tuple[Operand, View, View | None, View | None]  # the left side, result, bias and start


def has_unit_stride(view: View) -> bool:
    """Along its rows, or else down its columns. A single row with gaps has neither."""
    (rows, columns), (row, column), size = view.shape[-2:], view.strides[-2:], view.dtype.itemsize
    return view.dtype.isnative and (columns <= 1 or column == size or (rows > 1 and row == size))


def readable(b: Builder, operand: Operand, other: Operand) -> Operand:
    """The operand, or a copy if its rows and columns both have gaps, or its panels the wrong type."""
    view = operand.view
    if operand.panels and format_of(other, operand).right != view.dtype:
        copy = b.temporary(view.shape, view.dtype)
        unpack(b, operand, copy)
        return Operand(copy)
    if operand.panels or operand.image or has_unit_stride(view):
        return operand
    return operand._replace(view=staged(b, view))


def addend(b: Builder, bias: View, out: View, format: Format) -> View:
    """A bias of the sums' type, broadcast to `out`, that is dense along the sides where it varies."""
    bias, sums = held(bias.broadcast(out.shape)), format.accumulator
    rows, columns = bias.shape[-2:]
    if (
        rows == columns == 1 and not format.is_integer
    ):  # the kernels read one for each row or each column
        m, n = out.shape[-2:]
        bias = bias.broadcast((*bias.shape[:-2], *((m, 1) if n == 1 or 1 < m < n else (1, n))))
    inner = -1 if bias.shape[-1] > 1 else -2
    if not bias.dtype.isnative:
        bias = staged(b, bias)
    if bias.dtype != sums or (bias.shape[inner] > 1 and bias.strides[inner] != sums.itemsize):
        copy = b.temporary(bias.shape, sums)
        if bias.dtype == sums:
            relayout(b, bias, copy)
        else:
            elementwise(b, convert(bias.dtype, sums), copy, bias)
        bias = copy
    strides = tuple(0 if n == 1 else s for n, s in zip(bias.shape, bias.strides, strict=True))
    if bias.shape[-2] == out.shape[-1] == 1:  # without a stride, it would pass for one by row
        strides = (*strides[:-1], sums.itemsize)
    return bias.as_strided(out.shape, strides)


def batch_loops(views: Sequence[View | None], out: View) -> tuple[list[Axis], list[int]]:
    """The loops over the batch, innermost first, with a stride for each view, and their offsets."""
    batch = out.shape[:-2]
    if prod(batch) == 1:
        return [], [view.offset if view else 0 for view in views]
    present = [out, *filter(None, views)]
    loops, offsets = merge_axes(
        [v.as_strided(v.shape[:-2], v.strides[:-2]).broadcast(batch) for v in present]
    )

    def spread(values: Sequence[int]) -> list[int]:
        rest = iter(values)
        return [next(rest) if view else 0 for view in views]

    return [(loop[0], *spread(loop[2:])) for loop in reversed(loops)], spread(offsets[1:])


def folded(
    b: Builder, left: Operand, right: Operand, c: View, bias: View | None, start: View | None
) -> Folded:
    """Joins batch axes to the rows, for the same right side. Few rows are worth copying for that."""
    in_place = _continued(left, right, c, bias, start)
    a, rest = left.view, in_place[1].shape
    if left.image or left.padded or held(a).shape != a.shape or prod(rest[:-2]) == 1:
        return in_place
    dense = left._replace(view=a.as_strided(a.shape, dense_strides(a.shape, a.dtype.itemsize)))
    joins = _continued(dense, right, c, bias, start)[1].shape != rest
    if joins and rest[-1] >= rest[-2] * b.target.costs.columns_per_copied_row:
        return _continued(left._replace(view=staged(b, a)), right, c, bias, start)
    return in_place


def _continued(
    left: Operand, right: Operand, c: View, bias: View | None, start: View | None
) -> Folded:
    """Joins to the rows those batch axes that merely continue them."""
    by_row = left.sums or left.varies
    windows = left.image and (left.image.jump or any(left.image.offsets))
    if len(c.shape) == 2 or left.panels or windows or by_row:
        return left, c, bias, start
    a, shared = left.view.broadcast((*c.shape[:-2], *left.view.shape[-2:])), held(right.view).shape
    for axis in range(-3, -len(c.shape) - 1, -1):
        rows, views = c.shape[-2], filter(None, (a, c, bias, start))
        if c.shape[axis] == 1:
            continue
        if len(shared) >= -axis and shared[axis] > 1:
            break
        if rows > 1 and any(view.strides[axis] != rows * view.strides[-2] for view in views):
            break
        a, c = _fold(a, axis), _fold(c, axis)
        bias, start = bias and _fold(bias, axis), start and _fold(start, axis)
    return left._replace(view=a), c, bias, start


def _fold(view: View, axis: int) -> View:
    shape, strides = list(view.shape), list(view.strides)
    strides[-2] = strides[-2 if shape[-2] > 1 else axis]
    shape[-2], shape[axis] = shape[-2] * shape[axis], 1
    return view.as_strided(tuple(shape), tuple(strides))
