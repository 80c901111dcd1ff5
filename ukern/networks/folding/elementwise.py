"""Operators that work element by element, with broadcasting."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..sizes import broadcast
from .casts import is_whole, largest, wide
from .context import Context


def _check_divisor(a: Array, b: Array) -> None:
    if is_whole(b.dtype) and a.size and not b.all():
        raise ValueError("it divides an integer by zero")


def div(a: Array, b: Array) -> Any:
    """Integers round toward zero."""
    _check_divisor(a, b)
    return (a - np.fmod(a, b)) // b if is_whole(a.dtype) else a / b


def mod(a: Array, b: Array, fmod: int = 0) -> Any:
    _check_divisor(a, b)
    return np.fmod(a, b) if fmod else np.mod(a, b)


def power(x: Array, y: Array) -> Any:
    real = np.power(x.astype(np.float64), y.astype(np.float64))
    if not (is_whole(x.dtype) and is_whole(y.dtype)):
        return real
    # A float64 is too short for large powers, and NumPy's integers refuse negative exponents.
    exact = np.power(x.astype(np.int64), np.maximum(y.astype(np.int64), 0))
    return np.where(y < 0, real.astype(np.int64), exact)


def total(*parts: Array) -> Any:
    return reduce(np.add, map(wide, parts))


def hard_sigmoid(x: Array, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return np.clip(alpha * wide(x) + beta, 0, 1)


def is_inf(x: Array, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    return np.isinf(x := wide(x)) & np.where(x < 0, bool(detect_negative), bool(detect_positive))


def clip(c: Context, x: Array, min: Any = None, max: Any = None) -> Any:
    """Where the bounds cross, `max` wins."""
    if not is_whole(x.dtype):
        most = largest(FLOAT32 if c.opset < 11 else x.dtype)
        x, min, max = wide(x), -most if min is None else min, most if max is None else max
    for bound, apply in (min, np.maximum), (max, np.minimum):
        if bound is not None:
            x = apply(x, np.asarray(bound, x.dtype).reshape(()))
    return x


def _broadcasting(function: Callable[..., Any], c: Context, *inputs: Array, **attrs: Any) -> Any:
    c.check_room(broadcast(*[x.shape for x in inputs]))
    return function(*inputs, **attrs)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Cos": lambda x: np.cos(wide(x)),
    "Div": div,
    "Equal": np.equal,
    "Exp": lambda x: np.exp(wide(x)),
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "HardSigmoid": hard_sigmoid,
    "HardSwish": lambda x: wide(x) * hard_sigmoid(x, 1 / 6),
    "IsInf": is_inf,
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": lambda x: np.log(wide(x)),
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Mean": lambda *parts: total(*parts) / len(parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mod": mod,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, np.zeros((), x.dtype)),
    "Round": np.rint,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-wide(x))),
    "Sign": np.sign,
    "Sin": lambda x: np.sin(wide(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": total,
    "Tanh": lambda x: np.tanh(wide(x)),
    "Where": np.where,
    "Xor": np.logical_xor,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    **{op: partial(_broadcasting, function) for op, function in FUNCTIONS.items()},
    "Clip": clip,
}
