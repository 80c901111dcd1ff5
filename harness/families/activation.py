"""Float functions of one operand."""

from collections.abc import Callable
from functools import partial
from math import erf, erfc
from typing import Any

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_floats, draw_shape, draw_unary, map_trial, timed_case
from ..operators.activations import FUNCTIONS
from ..trial import Case, Trial

EPSILON, TINY = 2.0**-23, 2.0**-149
EXACT: dict[str, Callable[[Array], Any]] = {
    "abs": np.abs, "ceil": np.ceil, "floor": np.floor, "neg": np.negative,
    "reciprocal": np.reciprocal, "round": np.rint, "sign": np.sign, "sqrt": np.sqrt,
    "square": np.square,
}  # fmt: skip
ROUNDED: dict[str, Callable[[Array], Any]] = {
    **{name.replace("_", ""): function for name, function in FUNCTIONS.items()},
    **{name: getattr(np, name) for name in ("cos", "cosh", "exp", "log", "sin", "sinh", "tan")},
    **{f"a{f}{h}": getattr(np, f"arc{f}{h}") for f in ("cos", "sin", "tan") for h in ("", "h")},
    "cube": lambda x: x**3,
    "erf": np.vectorize(erf, [float]),
    "erfc": np.vectorize(erfc, [float]),
    "expm1": np.expm1,
    "log1p": np.log1p,
    "root": lambda x: np.where(x == -np.inf, np.inf, np.sqrt(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
}


def _swish(x: Array, slope: float, _: float) -> Any:
    gate = FUNCTIONS["sigmoid"]((x.astype(FLOAT32) * slope).astype(float))
    return np.where(x == -np.inf, 0, x * gate)


WITH_NUMBERS: dict[str, Callable[[Array, float, float], Any]] = {
    "celu": lambda x, alpha, _: np.where(x < 0, alpha * np.expm1(x / alpha), x),
    "elu": lambda x, alpha, gain: np.where(x < 0, alpha * np.expm1(x), gain * x),
    "leakyrelu": lambda x, slope, _: np.where(x < 0, slope * x, x),
    "shrink": lambda x, gap, bias: np.select([x < -gap, x > gap], [x + bias, x - bias]),
    "swish": _swish,
    "thresholdedrelu": lambda x, alpha, _: np.where(x > alpha, x, 0),
}
# What to draw for the functions that take only some numbers.
NUMBERS = {"celu": ((0.25, 0.0), (2.0, 0.0), (-0.375, 0.0)), "swish": ((0.5, 0.0), (1.702, 0.0))}


def within_4_ulp(exact: Array) -> tuple[Array, Array]:
    """A reference and its tolerance, from a result in doubles. What overflows float32 is infinite."""
    ulp = EPSILON * 2 ** np.floor(np.log2(np.clip(abs(exact), TINY / EPSILON, 2.0**127)))
    return np.where(np.isinf(rounded := exact.astype(FLOAT32)), rounded, exact), 4 * ulp


def trial(function: str, a: Array, out: Array, first: float = 0.5, second: float = 0.75) -> Trial:
    """The two numbers are the bounds of a clamp, or the function's parameters."""

    def reference(a: Array) -> tuple[Array, Array | None]:
        x = a.astype(np.float64)
        if function == "clamp":
            return np.clip(a, first, second), None
        if function == "hardsigmoid":
            return np.clip(first * x + second, 0, 1), np.asarray(EPSILON * (1 + abs(second)))
        if function == "hardswish":
            return x * np.clip(x / 6 + 0.5, 0, 1), EPSILON * np.clip(abs(x), 0, 4) + TINY
        if function in EXACT:
            return EXACT[function](a), None
        formula = WITH_NUMBERS.get(function)
        exact, allowed = within_4_ulp(
            formula(x, first, second) if formula else ROUNDED[function](x)
        )
        return exact, np.where(function.startswith("gelu") & (x < -0.5), 1e-6, allowed)

    if function in ("clamp", "hardsigmoid"):
        make = maps.clamp if function == "clamp" else maps.hard_sigmoid
        return map_trial(make, (first, second), reference, a, out)
    return map_trial(maps.activation, (function, first, second), reference, a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    values = draw_floats(d, draw_shape(d, kernel), FLOAT32, d.choice((8, 1, 120)))
    numbers = d.choice(NUMBERS.get(kernel.strategy, ((0.25, 0.5), (0.0, 6.0), (-0.375, 0.125))))
    return trial(kernel.strategy, *draw_unary(d, values, FLOAT32), *numbers)


def cases(kernel: Kernel) -> list[Case]:
    function = kernel.strategy
    return [timed_case(partial(trial, function), FLOAT32, FLOAT32, note=f"_{function}")]
