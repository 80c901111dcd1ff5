"""Plans the copy of any strided view into any other: by transposes, byte shuffles or plain moves."""

from ..core.arrays import UINT8, native
from ..core.builder import Builder
from ..core.sizes import is_free, typical
from ..core.views import Axis, View, merge_axes
from .copies import add_copy
from .shuffles import add_shuffle, find_shuffle
from .transposes import TRANSPOSE_TYPES, Matrix, add_transpose, fills_tiles


def relayout(b: Builder, source: View, target: View) -> None:
    """Copies `source` to `target`, which has its shape and its type in either byte order."""
    total = target.nbytes
    if not total:
        return
    if source.dtype.byteorder != target.dtype.byteorder and source.dtype != target.dtype:
        source, target = _as_bytes(source, reverse=True), _as_bytes(target, reverse=False)
    views = (target, source)
    axes, offsets = merge_axes(views)
    size = target.dtype.itemsize
    if axes and axes[-1][1] == axes[-1][2] == size:
        size *= axes.pop()[0]

    forced = b.choose.forced
    matrix = _find_matrix(axes, size) if not is_free(size) and size in TRANSPOSE_TYPES else None
    if forced and forced.family == "transpose" and not matrix:
        axes, size, matrix = _thin_matrix(axes, size, source, forced.element_size)
    family = forced.family if forced else ""
    shuffled = b.target.costs.shuffled_sides
    thin = not matrix or min(typical(matrix[0][0]), typical(matrix[1][0])) <= shuffled[size]
    if family == "shuffle" or (thin and axes and family not in ("transpose", "copy")):
        pattern = find_shuffle(b.target, axes, size, b.choose.forces("shuffle"))
        if pattern:
            threads = b.threads_for("shuffle", total / b.target.costs.copied_bytes_per_ns)
            add_shuffle(b, views, offsets, pattern, threads)
            return
    if matrix and family != "copy" and (family == "transpose" or fills_tiles(size, *matrix)):
        add_transpose(b, views, offsets, axes, matrix, size)
    else:
        add_copy(b, views, offsets, axes, size)


def staged(b: Builder, source: View) -> View:
    """A dense copy of `source` in the arena, in native byte order."""
    copy = b.temporary(source.shape, native(source.dtype))
    relayout(b, source, copy)
    return copy


def _as_bytes(view: View, reverse: bool) -> View:
    """Two more axes: the numbers in an element, and the bytes in a number."""
    itemsize = view.dtype.itemsize
    unit = {"c": itemsize // 2, "U": 4}.get(view.dtype.kind, itemsize)
    shape, strides = (itemsize // unit, unit), (unit, -1 if reverse else 1)
    split = view.as_strided(view.shape + shape, view.strides + strides, unit - 1 if reverse else 0)
    return split._replace(dtype=UINT8)


def _find_matrix(axes: list[Axis], size: int) -> Matrix | None:
    """The axes along which the target and the source are contiguous: its rows and columns."""
    if axes and axes[-1][1] == size:
        for axis in axes[:-1]:
            if abs(axis[2]) == size:
                return axes[-1], axis
    return None


def _thin_matrix(
    axes: list[Axis], size: int, source: View, wanted: int
) -> tuple[list[Axis], int, Matrix | None]:
    """A matrix of one column, so that a forced kernel serves every shape of its element."""
    itemsize = source.dtype.itemsize
    if size % wanted or wanted not in (itemsize, itemsize * (source.shape or (1,))[-1]):
        return axes, size, None
    if size > wanted or not axes or axes[-1][1] != wanted:
        axes = [*axes, (size // wanted, wanted, wanted)]
    column = (1, 0, wanted)
    return [column, *axes], wanted, (axes[-1], column)
