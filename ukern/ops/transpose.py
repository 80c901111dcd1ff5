"""ukern.transpose"""

from collections.abc import Sequence
from operator import index
from typing import Any

from numpy import ndarray

from ..calls import CallBuilder, call
from ..core.arrays import Array, as_array
from ..core.views import View
from ..steps.relayout import relayout


def transpose(
    x: Any, axes: Sequence[int] | None = None, *, out: Any = None, threads: int | None = None
) -> Array:
    """A C-contiguous copy of `np.transpose(x, axes)`, or that array written to `out`."""
    # The usual arguments pass without a call, since each costs as much as a small transpose.
    if type(axes) is tuple:
        for axis in axes:
            if type(axis) is not int:
                axes = _as_axes(axes)
                break
    elif axes is not None:
        axes = _as_axes(axes)
    inputs = (x if type(x) is ndarray else as_array(x, "x"),)
    result: Array = call(_compile, (axes,), inputs, out, threads)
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
