"""Arithmetic, comparisons and logic on integers, bool and float64."""

from functools import partial
from typing import Any

import numpy as np

from ukern.core.arrays import BOOL, Array
from ukern.core.kernels import Kernel
from ukern.steps import typed

from ..draws import Draw
from ..maps import DTYPES, draw_any, draw_binary, draw_shape, map_trial, timed_case
from ..trial import Case, Trial


def quotient(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def power(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":  # NumPy's own may differ from libm's in the last bit
        return np.float_power(a, b)
    return np.where(b < 0, (abs(a) == 1) * a ** (b & 1), a ** np.maximum(b, 0))


COMPARISONS = {"equal": np.equal, "less": np.less, "lessequal": np.less_equal}
FORMULAS: dict[str, Any] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": quotient,
    "min": np.minimum, "max": np.maximum, "rem": np.fmod, "mod": np.mod,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "left": np.left_shift, "right": np.right_shift, "pow": power, **COMPARISONS,
}  # fmt: skip


def trial(operation: str, *arrays: Array) -> Trial:
    options = operation, arrays[0].dtype
    return map_trial(typed.binary, options, lambda a, b: (FORMULAS[operation](a, b), None), *arrays)


def draw(d: Draw, kernel: Kernel) -> Trial:
    values = partial(draw_any, d, dtype=DTYPES[kernel.type])
    a, b, out = draw_binary(d, draw_shape(d, kernel), values)
    out = d.array(out.shape, BOOL, 1) if kernel.strategy in COMPARISONS else out
    return trial(kernel.strategy, a, b, out)


def cases(kernel: Kernel) -> list[Case]:
    dtype, name = DTYPES[kernel.type], kernel.strategy
    result = BOOL if name in COMPARISONS else dtype
    return [timed_case(partial(trial, name), dtype, dtype, result, note=f"_{name}")]
