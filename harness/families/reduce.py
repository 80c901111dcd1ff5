"""The common float reductions."""

from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.views import Shape, View
from ukern.steps import reductions as steps
from ukern.steps.lines import Lines

from ..draws import Draw
from ..lines import EPSILON, draw_matrix, timed_axis
from ..memory import random_array
from ..trial import Case, Trial


def _compile(b: CallBuilder, function: str, axis: int, divisor: int, x: View) -> None:
    steps.reduce(b, function, x, b.output(kept(x.shape, axis), x.dtype), [axis], divisor)


def kept(shape: Shape, axis: int) -> Shape:
    return *shape[:axis], 1, *shape[axis + 1 :]


def reduced(
    x: Array, function: str, axis: int, divisor: int, *, out: Array, threads: Any = None
) -> Any:
    return call(_compile, (function, axis, divisor), (x,), out, threads)


def trial(x: Array, out: Array, function: str, axis: int, divisor: int = 1) -> Trial:
    def reference() -> tuple[Array, Array | float]:
        if function in ("max", "min"):
            return getattr(x, function)(axis, keepdims=True), 0
        terms = x.astype(np.float64) ** (1 + (function == "squares")) / divisor
        error = abs(terms).sum(axis, keepdims=True) * min(x.shape[axis] + 2, 140) * EPSILON
        return terms.sum(axis, keepdims=True), error + 2.0**-149

    work = Lines("reduce", "", {}).work(x.size, x.nbytes + out.nbytes)
    return Trial(reduced, (x, function, axis, divisor), {"out": out}, reference, x.size, work)


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape, axis = draw_matrix(d, kernel)
    x = d.place(d.values(shape, FLOAT32) + d.choice((0, 3, -3)), 1)
    d.spike(x)
    function = kernel.strategy.removesuffix("columns")
    return trial(
        x, d.array(kept(shape, axis), FLOAT32, 1), function, axis, d.choice((1, shape[axis]))
    )


def cases(kernel: Kernel) -> list[Case]:
    (shape, axis), function = timed_axis(kernel), kernel.strategy.removesuffix("columns")

    def build() -> Trial:
        x, out = random_array(shape, FLOAT32), random_array(kept(shape, axis), FLOAT32)
        return trial(x, out, function, axis)

    return [Case(f"{function} {shape[0]}x{shape[1]}", build)]
