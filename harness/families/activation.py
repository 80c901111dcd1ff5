"""Float functions of one operand."""

from functools import partial

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_floats, draw_shape, draw_unary, map_trial, timed_case
from ..operators.activations import FUNCTIONS
from ..trial import Case, Trial

EPSILON, TINY = 2.0**-23, 2.0**-149


def _allowed(function: str, x: Array, exact: Array) -> Array:
    """4 ulp of float32, or 1e-6 in the negative tail of a GELU."""
    ulp = EPSILON * 2 ** np.floor(np.log2(np.clip(abs(exact), TINY / EPSILON, 2.0**127)))
    return np.where(function.startswith("gelu") & (x < -0.5), 1e-6, 4 * ulp)


def trial(function: str, a: Array, out: Array, first: float = 0.25, second: float = 0.5) -> Trial:
    """The two numbers are the bounds of a clamp, or hard-sigmoid's alpha and beta."""

    def reference(a: Array) -> tuple[Array, Array | None]:
        x = a.astype(np.float64)
        if function == "clamp":
            return np.clip(a, first, second), None
        if function == "hardsigmoid":
            return np.clip(first * x + second, 0, 1), np.asarray(EPSILON * (1 + abs(second)))
        if function == "hardswish":
            return x * np.clip(x / 6 + 0.5, 0, 1), EPSILON * np.clip(abs(x), 0, 4) + TINY
        with np.errstate(over="ignore", invalid="ignore"):
            exact = FUNCTIONS[function.replace("gelutanh", "gelu_tanh")](x)
        return exact, _allowed(function, x, exact)

    if function in ("clamp", "hardsigmoid"):
        make = maps.clamp if function == "clamp" else maps.hard_sigmoid
        return map_trial(make, (first, second), reference, a, out)
    return map_trial(maps.activation, (function,), reference, a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    values = draw_floats(d, draw_shape(d, kernel), FLOAT32, d.choice((8, 1, 120)))
    numbers = d.choice(((0.25, 0.5), (0.0, 6.0), (-0.375, 0.125)))
    return trial(kernel.strategy, *draw_unary(d, values, FLOAT32), *numbers)


def cases(kernel: Kernel) -> list[Case]:
    function = kernel.strategy
    return [timed_case(partial(trial, function), FLOAT32, FLOAT32, note=f"_{function}")]
