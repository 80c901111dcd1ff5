"""ukern.softmax and ukern.layer_norm"""

from math import inf
from numbers import Real
from operator import index
from typing import Any

from ..calls import CallBuilder, call
from ..core.arrays import FLOAT32, Array, as_array, native
from ..core.views import View
from ..repeats import repeatable
from ..steps import lines
from ..steps.norms import Norm, normalise
from ..steps.relayout import staged


@repeatable
def softmax(x: Any, axis: int = -1, *, out: Any = None, threads: int | None = None) -> Array:
    """exp(x) / sum(exp(x)) along an axis of a float32 array."""
    try:
        axis = index(axis)
    except TypeError:
        raise TypeError(f"axis must be an int, not {type(axis).__name__}") from None
    result: Array = call(_compile_softmax, (axis,), (as_array(x, "x"),), out, threads)
    return result


@repeatable
def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *, out: Any = None,
    threads: int | None = None,
) -> Array:  # fmt: skip
    """(x - mean) / sqrt(variance + eps) * weight + bias, in float32.

    The mean and the variance are over the last axis, or as many last axes as `weight` and `bias` have.
    """
    if not isinstance(eps, Real):
        raise TypeError(f"eps must be a number, not {type(eps).__name__}")
    if not 0 <= float(eps) < inf:
        raise ValueError(f"eps must be finite and at least 0, not {eps}")
    given = {
        name: value for name, value in (("weight", weight), ("bias", bias)) if value is not None
    }
    arrays = as_array(x, "x"), *[as_array(value, name) for name, value in given.items()]
    result: Array = call(_compile_layer_norm, (float(eps), tuple(given)), arrays, out, threads)
    return result


def _check(view: View, name: str) -> None:
    if native(view.dtype) != FLOAT32:
        raise TypeError(f"{name} has dtype {view.dtype}; it must be float32")
    if not view.shape:
        raise ValueError(f"{name} is a scalar; it must have at least one axis")


def _compile_softmax(b: CallBuilder, axis: int, x: View) -> None:
    _check(x, "x")
    if not -(rank := len(x.shape)) <= axis < rank:
        raise ValueError(f"axis {axis} is outside the {rank} axes of x")
    b.elementwise = True
    lines.softmax(b, x, b.output(x.shape, FLOAT32), [axis % rank])


def _compile_layer_norm(
    b: CallBuilder, eps: float, names: tuple[str, ...], x: View, *affine: View
) -> None:
    _check(x, "x")
    count = len(affine[0].shape) if affine else 1
    for name, view in zip(names, affine, strict=True):
        _check(view, name)
        if view.shape != (wanted := x.shape[-count:]):
            raise ValueError(f"{name} has shape {view.shape}, but the last axes of x are {wanted}")
    # `out` may be x. It could be the weight too where that has x's shape, and is then staged.
    b.elementwise = not affine or count < len(x.shape)
    views = [view if view.dtype.isnative else staged(b, view) for view in affine]
    axes = range(len(x.shape) - count, len(x.shape))
    normalise(
        b, Norm(eps), x, b.output(x.shape, FLOAT32), axes, **dict(zip(names, views, strict=True))
    )
