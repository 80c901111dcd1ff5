"""Softmax over the last axis."""

from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.target import host
from ukern.core.views import View
from ukern.steps import softmax as steps

from ..draws import Draw
from ..maps import draw_shape, draw_unary
from ..memory import random_array
from ..trial import Case, Trial


def _compile(b: CallBuilder, x: View) -> None:
    b.elementwise = True
    steps.softmax(b, x, b.output(x.shape, FLOAT32))


def softmax(x: Array, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (), (x,), out, threads)


def trial(x: Array, out: Array) -> Trial:
    def reference() -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            powers = np.exp((x - x.max(-1, keepdims=True)).astype(np.float64))
            exact = powers / powers.sum(-1, keepdims=True)
            return exact, exact * (x.shape[-1] + 12) * 2.0**-24 + 2.0**-148

    work = steps.SOFTMAX.work(host(), x.size, x.nbytes * (1 + (out is not x)))
    return Trial(softmax, (x,), {"out": out}, reference, x.size, work)


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape = draw_shape(d, kernel)
    values = d.values(shape, FLOAT32) * d.choice((5, 200)) + d.choice((0, -1000, 1000))
    values[0, d.integer(0, shape[1] - 1)] = d.choice((0, -np.inf, np.inf, np.nan))
    if d.integer(0, 3) == 3:
        return trial(d.place(values, 0), d.array(shape, FLOAT32, 0))
    return trial(*draw_unary(d, values, FLOAT32))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("8x1000", lambda: trial(*(random_array((8, 1000), FLOAT32) for _ in "xy")))]
