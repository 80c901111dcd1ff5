"""Softmax and its logarithm."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ukern
from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.views import Shape, View
from ukern.steps import lines as steps

from ..draws import Draw
from ..lines import (
    EPSILON,
    STANDARD_SHAPES,
    draw_layout,
    draw_matrix,
    draw_output,
    swept_lines,
    timed_axis,
)
from ..memory import random_array
from ..trial import Case, Trial


def _compile(b: CallBuilder, axis: int, x: View) -> None:
    b.elementwise = True
    steps.softmax(b, x, b.output(x.shape, FLOAT32), [axis], log=True)


def log_softmax(x: Array, axis: int, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (axis,), (x,), out, threads)


def trial(
    x: Array, out: Array, axis: int = -1, log: bool = False, new_result: bool = False
) -> Trial:
    def reference() -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            shifted = (x - x.max(axis, keepdims=True, initial=-np.inf)).astype(np.float64)
            total = np.exp(shifted).sum(axis, keepdims=True)
            error = (min(x.shape[axis], 140) + 12) * EPSILON
            if log:
                return (exact := shifted - np.log(total)), error + 4 * EPSILON * abs(exact)
            return (exact := np.exp(shifted) / total), exact * error + 2.0**-148

    work = steps.Lines("softmax", "", {}).work(x.size, x.nbytes * (1 + (out is not x)))
    operator = log_softmax if log else ukern.softmax
    return Trial(operator, (x, axis), {"out": out}, reference, x.size, work, new_result=new_result)


def _draw_scores(d: Draw, shape: Shape) -> Array:
    values: Array = d.values(shape, FLOAT32) * d.choice((5, 200)) + d.choice((0, -1000, 1000))
    d.spike(values)
    return values


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape, axis = draw_matrix(d, kernel)
    x = d.place(_draw_scores(d, shape), 1)
    return trial(x, draw_output(d, x, 1), axis, kernel.strategy.startswith("log"))


def draw_call(d: Draw) -> Trial:
    x = d.place(_draw_scores(d, draw_layout(d)))
    return trial(x, draw_output(d, x, None), d.integer(-x.ndim, x.ndim - 1))


def _timed(shape: Shape, axis: int, **options: bool) -> Trial:
    return trial(random_array(shape, FLOAT32) * 4, random_array(shape, FLOAT32), axis, **options)


def cases(kernel: Kernel) -> list[Case]:
    (shape, axis), log = timed_axis(kernel), kernel.strategy.startswith("log")
    name = "log " * log + "x".join(map(str, shape))
    return [Case(name, partial(_timed, shape, axis, log=log))]


def standard() -> Iterator[Case]:
    strided = ((4, 16, 8400), 1), ((21, 65536), 0)  # a detector's boxes, and a segmenter's classes
    for shape, axis in *[(shape, -1) for shape in STANDARD_SHAPES], *strided:
        name = "softmax/" + "x".join(map(str, shape)) + f"/axis{axis}" * (axis >= 0)
        yield Case(name, partial(_timed, shape, axis, new_result=True), "softmax", routine=False)


def sweep(d: Draw) -> Case:
    shape, axis = swept_lines(d, (10, 21, 80, 128, 197, 512, 1000, 1500, 32000, 50257)), -1
    if d.integer(0, 3) == 3:  # over the channels of planar images
        side = d.integer(10, 160)
        shape, axis = (d.choice((1, 1, 4)), d.choice((2, 16, 19, 21)), side, side), 1
    name = "softmax/" + "x".join(map(str, shape)) + f"/axis{axis}" * (axis >= 0)
    return Case(name, partial(_timed, shape, axis), "softmax")
