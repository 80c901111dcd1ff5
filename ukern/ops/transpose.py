"""ukern.transpose"""

from collections.abc import Sequence
from operator import index
from typing import Any

from ..calls import CallBuilder, call
from ..core.arrays import Array, as_array
from ..core.views import View
from ..repeats import repeatable
from ..steps.relayout import relayout


@repeatable
def transpose(
    x: Any, axes: Sequence[int] | None = None, *, out: Any = None, threads: int | None = None
) -> Array:
    """A C-contiguous copy of `np.transpose(x, axes)`, or that array written to `out`."""
    order = None if axes is None else _as_axes(axes)
    result: Array = call(_compile, (order,), (as_array(x, "x"),), out, threads)
    return result


def _as_axes(axes: Sequence[int]) -> tuple[int, ...]:
    try:
        return tuple(map(index, axes))
    except TypeError:
        raise TypeError(f"axes must be a sequence of ints or None, not {axes!r}") from None


def _compile(b: CallBuilder, axes: tuple[int, ...] | None, x: View) -> None:
    if x.dtype.hasobject:
        raise TypeError(f"x has dtype {x.dtype}, which holds references; it must be plain data")
    rank = len(x.shape)
    order = range(rank)[::-1] if axes is None else [a + rank if a < 0 else a for a in axes]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"axes {axes} must name each of the {rank} axes of x exactly once")
    source = x.transposed(order)
    relayout(b, source, b.output(source.shape, x.dtype))
