"""Float arithmetic with a clamp."""

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.quant import Clamp
from ukern.steps import maps

from ..draws import Draw
from ..maps import TIMED_SHAPE, draw_binary, draw_floats, draw_shape, map_trial
from ..memory import random_array
from ..trial import Case, Trial

UFUNCS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}


def trial(operation: str, clamp: Clamp, *arrays: Array) -> Trial:
    def reference(a: Array, b: Array) -> tuple[Array, None]:
        return np.clip(UFUNCS[operation](a, b), *(clamp or (-np.inf, np.inf))), None

    return map_trial(maps.binary, (operation, clamp), reference, *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    arrays = draw_binary(d, draw_shape(d, kernel), lambda shape: draw_floats(d, shape, FLOAT32, 4))
    return trial(kernel.strategy, d.choice((None, (0.0, 6.0), (-1.5, np.inf))), *arrays)


def cases(kernel: Kernel) -> list[Case]:
    def timed() -> Trial:
        arrays = (random_array(TIMED_SHAPE, FLOAT32, seed) for seed in range(3))
        return trial(kernel.strategy, None, *arrays)

    return [Case(f"784x128_{kernel.strategy}", timed)]
