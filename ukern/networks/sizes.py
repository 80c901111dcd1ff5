"""ONNX's rules for axes and shapes, which hold for constants and run-time tensors alike."""

from collections.abc import Sequence
from math import prod

from ..core.arrays import Array
from ..core.views import Shape, broadcast_shape
from .bounds import MAX_RANK

Integers = Array | Sequence[int]  # an input, or in older opsets an attribute


def integers(value: Integers) -> list[int]:
    if isinstance(value, Sequence):
        return list(value)
    if value.dtype.kind != "i" or value.ndim > 1:
        raise ValueError(f"{value.dtype} of shape {value.shape} is not a list of axes or sizes")
    return list(value.ravel().tolist())


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is outside rank {rank}")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ValueError(f"the axes {list(axes[:64])} repeat")
    return found


def broadcast(shape: Shape, *others: Shape) -> Shape:
    for other in others:
        if (both := broadcast_shape(shape, other)) is None:
            raise ValueError("they do not broadcast")
        shape = both
    return shape


def multiplied(a: Shape, b: Shape) -> Shape:
    if not a or not b or a[-1] != b[-2:][0]:
        raise ValueError("their inner sizes differ")
    return broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def reshaped(shape: Shape, target: list[int], allowzero: bool) -> Shape:
    if len(target) > MAX_RANK:
        raise ValueError(f"it would have rank {len(target)}; the most is {MAX_RANK}")
    if not allowzero:
        target = [shape[axis_of(i, len(shape))] if n == 0 else n for i, n in enumerate(target)]
    sizes, rest = target, -prod(target)
    if target.count(-1) == 1 and rest > 0:
        sizes = [prod(shape) // rest if n == -1 else n for n in target]
    if min(sizes, default=0) < 0 or prod(sizes) != prod(shape):
        raise ValueError(f"it does not have the size of {tuple(target)}")
    return tuple(sizes)


def flattened(shape: Shape, axis: int) -> Shape:
    axis = axis if axis == len(shape) else axis_of(axis, len(shape))
    return prod(shape[:axis]), prod(shape[axis:])


def squeezed(shape: Shape, given: list[int] | None) -> Shape:
    if given is None:
        return tuple(n for n in shape if n != 1)
    axes = axes_of(given, len(shape))
    if any(shape[axis] != 1 for axis in axes):
        raise ValueError(f"the axes {given} are not all of length 1")
    return tuple(n for axis, n in enumerate(shape) if axis not in axes)


def unsqueezed(shape: Shape, given: list[int]) -> Shape:
    rank, sizes = len(shape) + len(given), iter(shape)
    axes = set(axes_of(given, rank))
    return tuple(1 if axis in axes else next(sizes) for axis in range(rank))


def permutation(shape: Shape, perm: Sequence[int] | None) -> tuple[int, ...]:
    if perm is not None and sorted(perm) != list(range(len(shape))):
        raise ValueError(f"perm={list(perm[:64])} is not an order of {len(shape)} axes")
    return tuple(reversed(range(len(shape))) if perm is None else perm)


def concatenated(parts: Sequence[Shape], axis: int) -> Shape:
    axis = axis_of(axis, len(parts[0]))
    if len({(len(part), part[:axis], part[axis + 1 :]) for part in parts}) > 1:
        raise ValueError(f"they differ in more than axis {axis}")
    return *parts[0][:axis], sum(part[axis] for part in parts), *parts[0][axis + 1 :]


def pad_widths(rank: int, pads: list[int], given: list[int] | None) -> list[tuple[int, int]]:
    """Before and after each axis. A negative width cuts."""
    axes = range(rank) if given is None else axes_of(given, rank)
    if len(pads) != 2 * len(axes):
        raise ValueError(f"it has {len(pads)} pads for {len(axes)} axes")
    widths = [(0, 0)] * rank
    for i, axis in enumerate(axes):
        widths[axis] = pads[i], pads[i + len(axes)]
    return widths


def padded(shape: Shape, widths: Sequence[tuple[int, int]]) -> Shape:
    return tuple(n + sum(width) for n, width in zip(shape, widths, strict=True))
