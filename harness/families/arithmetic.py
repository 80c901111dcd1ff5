"""Float arithmetic with a clamp."""

from functools import partial

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.quant import Clamp
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_binary, draw_floats, draw_shape, map_trial, timed_case
from ..trial import Case, Trial
from .binary import FORMULAS


def trial(operation: str, clamp: Clamp, *arrays: Array) -> Trial:
    def reference(a: Array, b: Array) -> tuple[Array, None]:
        return np.clip(FORMULAS[operation](a, b), *(clamp or (-np.inf, np.inf))), None

    return map_trial(maps.binary, (operation, clamp), reference, *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    arrays = draw_binary(d, draw_shape(d, kernel), lambda shape: draw_floats(d, shape, FLOAT32, 4))
    return trial(kernel.strategy, d.choice((None, (0.0, 6.0), (-1.5, np.inf))), *arrays)


def cases(kernel: Kernel) -> list[Case]:
    unclamped = partial(trial, kernel.strategy, None)
    return [timed_case(unclamped, FLOAT32, FLOAT32, FLOAT32, note=f"_{kernel.strategy}")]
