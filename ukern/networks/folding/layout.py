"""Operators that measure, make, reshape and join tensors."""

from collections.abc import Callable
from math import ceil, prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, ceil_div
from .. import sizes
from ..sizes import Integers, integers
from .casts import TEXT, is_whole
from .context import Context


def measure(op: str, shape: Shape, start: int = 0, end: int | None = None) -> Array:
    """Shape and Size, which need no values."""
    return np.array(prod(shape) if op == "Size" else shape[start:end], np.int64)


def constant_of_shape(c: Context, shape: Array, value: Array | None = None) -> Any:
    c.check_room(lengths := integers(shape))
    return np.full(lengths, 0 if value is None else value.reshape(()), c.dtype)


def eye_like(c: Context, x: Array, k: int = 0, dtype: int = 0) -> Any:
    """The context has the type that `dtype` names."""
    if x.ndim != 2:
        raise ValueError("it needs a matrix")
    c.check_room(x.shape)
    return np.eye(x.shape[0], x.shape[1], k, c.dtype)


def range_(c: Context, start: Array, limit: Array, delta: Array, stash_type: int = 1) -> Any:
    """Floats are computed in float64, which is wider than any `stash_type` asks."""
    whole = is_whole(c.dtype)
    first, end, step = ((int if whole else float)(x.item()) for x in (start, limit, delta))
    if not step:
        raise ValueError("its delta is zero")
    count = max(0, ceil_div(int(end - first), int(step)) if whole else ceil((end - first) / step))
    c.check_room([count])
    return first + np.arange(count) * step


def expand(c: Context, x: Array, shape: Array) -> Any:
    c.check_room(whole := sizes.broadcast(x.shape, tuple(integers(shape))))
    return np.broadcast_to(x, whole).copy()


def tile(c: Context, x: Array, repeats: Array) -> Any:
    counts = integers(repeats)
    if len(counts) != x.ndim:
        raise ValueError(f"it has {len(counts)} repeats for {x.ndim} axes")
    c.check_room([n * count for n, count in zip(x.shape, counts, strict=True)])
    return np.tile(x, counts)


def concat(c: Context, *parts: Array, axis: int) -> Any:
    c.check_room(sizes.concatenated([part.shape for part in parts], axis))
    return np.concatenate(parts, axis)


def pad(
    c: Context, x: Array, pads: Integers, value: Any = None, axes: Array | None = None,
    mode: Any = "constant",
) -> Any:  # fmt: skip
    """It cuts first, so what is cut off is never copied into a border."""
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise ValueError(f"mode={mode!r} is not supported")
    widths = sizes.pad_widths(x.ndim, integers(pads), None if axes is None else integers(axes))
    c.check_room(shape := sizes.padded(x.shape, widths))
    if not x.ndim:
        return x
    spans = zip(x.shape, widths, strict=True)
    kept = x[
        tuple(slice(max(-before, 0), max(n + min(after, 0), 0)) for n, (before, after) in spans)
    ]
    if mode != "constant":
        return np.pad(kept, np.maximum(widths, 0), mode)
    default = "" if x.dtype.kind in TEXT else 0
    y = np.full(shape, np.asarray(default if value is None else value, x.dtype).reshape(()))
    starts = [max(before, 0) for before, _ in widths]
    y[tuple(slice(at, at + n) for at, n in zip(starts, kept.shape, strict=True))] = kept
    return y


def reshape(c: Context, x: Array, shape: Array, allowzero: int = 0) -> Any:
    return x.reshape(sizes.reshaped(x.shape, integers(shape), bool(allowzero)))


def squeeze(c: Context, x: Array, axes: Integers | None = None) -> Any:
    return x.reshape(sizes.squeezed(x.shape, None if axes is None else integers(axes)))


OPERATORS: dict[str, Callable[..., Any]] = {
    "Concat": concat,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "EyeLike": eye_like,
    "Flatten": lambda c, x, axis=1: x.reshape(sizes.flattened(x.shape, axis)),
    "Identity": lambda c, x: x,
    "Pad": pad,
    "Range": range_,
    "Reshape": reshape,
    "Shape": lambda c, x, **attrs: measure("Shape", x.shape, **attrs),
    "Size": lambda c, x: measure("Size", x.shape),
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": lambda c, x, perm=None: x.transpose(sizes.permutation(x.shape, perm)),
    "Unsqueeze": lambda c, x, axes: x.reshape(sizes.unsqueezed(x.shape, integers(axes))),
}
