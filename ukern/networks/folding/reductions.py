"""Operators that combine elements along axes."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..sizes import Integers, axis_of, flattened, integers, multiplied
from .casts import wide
from .context import Context
from .elementwise import div

Axes = tuple[int, ...]


def _range(x: Array) -> tuple[Any, Any]:
    """The maximum of no elements is the first of these, and their minimum the second."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


def _flag(name: str, value: int) -> bool:
    if value not in (0, 1):  # runtimes read other values differently
        raise ValueError(f"{name}={value} is not supported")
    return bool(value)


def _mean(x: Array, axes: Axes) -> Any:
    total = np.asarray(x.sum(axes))
    return div(total, np.array(prod([x.shape[axis] for axis in axes]), total.dtype))


def _reduce(
    function: Callable[[Array, Axes], Any], c: Context, x: Array, axes: Integers | None = (),
    keepdims: int = 1, noop_with_empty_axes: int = 0,
) -> Any:  # fmt: skip
    named = () if axes is None else tuple({axis_of(axis, x.ndim) for axis in integers(axes)})
    noop = _flag("noop_with_empty_axes", noop_with_empty_axes)
    over = named if named or noop else tuple(range(x.ndim))
    y = function(wide(x), over)
    return np.expand_dims(y, over) if _flag("keepdims", keepdims) else y


def _position(
    find: Callable[..., Any], c: Context, x: Array, axis: int = 0, keepdims: int = 1,
    select_last_index: int = 0,
) -> Any:  # fmt: skip
    axis = axis_of(axis, x.ndim)
    if select_last_index:
        return x.shape[axis] - 1 - _position(find, c, np.flip(x, axis), axis, keepdims)
    return find(wide(x), axis, keepdims=_flag("keepdims", keepdims))


def cumulative_sum(c: Context, x: Array, axis: Array, exclusive: int = 0, reverse: int = 0) -> Any:
    along, step = axis_of(axis.item(), x.ndim), -1 if reverse else 1
    rows = np.moveaxis(wide(x), along, 0)[::step]
    sums = rows.cumsum(0, rows.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::step], 0, along)


def softmax(c: Context, x: Array, axis: int | None = None) -> Any:
    """Before opset 13, all the axes from `axis` on count as one."""
    if c.opset < 13:
        rows, axis = wide(x).reshape(flattened(x.shape, 1 if axis is None else axis)), 1
    else:
        rows, axis = wide(x), axis_of(-1 if axis is None else axis, x.ndim)
    powers = np.exp(rows - rows.max(axis, keepdims=True, initial=-np.inf))
    return (powers / powers.sum(axis, keepdims=True)).reshape(x.shape)


def matmul(c: Context, a: Array, b: Array) -> Any:
    c.check_room(multiplied(a.shape, b.shape))
    return wide(a) @ wide(b)


def gemm(
    c: Context, a: Array, b: Array, addend: Array | None = None, alpha: float = 1, beta: float = 1,
    transA: int = 0, transB: int = 0,
) -> Any:  # fmt: skip
    if b.ndim != 2 or (a.ndim != 2 and c.opset < 29):
        raise ValueError("it needs matrices")

    def scaled(x: Any, factor: float) -> Any:
        return x if factor == 1 else x * factor  # large integers stay exact

    y = scaled(matmul(c, a.mT if transA and a.ndim > 1 else a, b.T if transB else b), alpha)
    if addend is None or not beta:
        return y
    return y + np.broadcast_to(scaled(wide(addend), beta), y.shape)


REDUCTIONS: dict[str, Callable[[Array, Axes], Any]] = {
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.square(x, dtype=np.float64).sum(axes)),
    "ReduceMax": lambda x, axes: x.max(axes, initial=_range(x)[0]),
    "ReduceMean": _mean,
    "ReduceMin": lambda x, axes: x.min(axes, initial=_range(x)[1]),
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, axes: np.square(x).sum(axes),
}
OPERATORS: dict[str, Callable[..., Any]] = {
    **{op: partial(_reduce, function) for op, function in REDUCTIONS.items()},
    "ArgMax": partial(_position, np.argmax),
    "ArgMin": partial(_position, np.argmin),
    "CumSum": cumulative_sum,
    "Gemm": gemm,
    "MatMul": matmul,
    "Softmax": softmax,
}
