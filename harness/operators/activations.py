"""What a product or a convolution must give after `activation=`, in float64."""

from collections.abc import Callable
from math import erfc, pi, sqrt

import numpy as np

from ukern.core.arrays import Array

EPSILON, TINY = 2.0**-23, 2.0**-126
STEEPEST = 1.5  # hard-swish at 3; no other function here has a larger slope
GELU_TAIL = 1e-6
SWEPT = "relu", "relu6", "hardswish", "silu", "gelu"  # the usual ones, which every peer has


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _gated(gate: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """x times a gate that closes at −inf."""
    return lambda x: np.where(x == -np.inf, 0, x * gate(x))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.clip(x, 0, np.inf),
    "relu6": lambda x: np.clip(x, 0, 6),
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "silu": _gated(_sigmoid),
    "mish": _gated(lambda x: np.tanh(np.logaddexp(x, 0))),
    "gelu": _gated(lambda x: np.vectorize(erfc, [float])(-x / sqrt(2)) / 2),
    "gelu_tanh": _gated(lambda x: _sigmoid(sqrt(8 / pi) * (x + 0.044715 * x**3))),
}


def activated(name: str, sums: Array, tolerance: Array) -> tuple[Array, Array]:
    """The result and its tolerance, from those of the sums."""
    with np.errstate(over="ignore", invalid="ignore"):
        result = FUNCTIONS[name](sums)
    if name.startswith("relu"):
        return result, tolerance
    own = 4 * EPSILON * abs(result) + TINY
    own += {"gelu": GELU_TAIL, "gelu_tanh": GELU_TAIL, "hardswish": 4 * EPSILON}.get(name, 0)
    return result, np.where(np.isfinite(result), STEEPEST * tolerance + own, 0)
