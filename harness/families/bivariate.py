"""Float functions of two operands, other than arithmetic."""

from functools import partial

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.views import Shape
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_binary, draw_floats, draw_shape, map_trial, timed_case
from ..trial import Case, Trial
from .activation import within_4_ulp


def trial(function: str, *arrays: Array) -> Trial:
    def reference(a: Array, b: Array) -> tuple[Array, Array | None]:
        if function == "prelu":
            return np.where(a < 0, a * b, a), None
        # NumPy takes a square root for an exponent of 1/2 that is broadcast, which differs at -inf.
        x, y = (np.array(v, float) for v in np.broadcast_arrays(a, b))
        return within_4_ulp(np.power(x, y))

    return map_trial(maps.bivariate, (function,), reference, *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    def values(shape: Shape) -> Array:
        drawn = draw_floats(d, shape, FLOAT32, d.choice((4, 40)))
        return np.where(d.rng.random(shape) < 0.3, np.rint(drawn), drawn)

    return trial(kernel.strategy, *draw_binary(d, draw_shape(d, kernel), values))


def cases(kernel: Kernel) -> list[Case]:
    function = kernel.strategy
    return [timed_case(partial(trial, function), FLOAT32, FLOAT32, FLOAT32, note=f"_{function}")]
