"""Rotary position embedding."""

from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import View
from ukern.steps.rotary import pairs, rotate

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial


def _compile(b: CallBuilder, *views: View) -> None:
    rotate(b, pairs(b.output(views[0].shape, FLOAT32)), *map(pairs, views))


def rotary(x: Array, cosines: Array, sines: Array, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (), (x, cosines, sines), out, threads)


def trial(x: Array, cosines: Array, sines: Array, out: Array) -> Trial:
    def reference() -> tuple[Array, None]:
        first, second = np.split(x, 2, -1)
        return x * cosines + np.concatenate([-second, first], -1) * sines, None

    return Trial(rotary, (x, cosines, sines), {"out": out}, reference, x.size, Work(2 * x.nbytes))


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape = d.integer(1, 3), d.integer(1, 5), 2 * d.around(kernel.columns)
    shapes = shape, shape[d.integer(0, 2) :], shape[d.integer(0, 2) :], shape
    return trial(*[d.array(each, FLOAT32, d.choice((3, 1, 0))) for each in shapes])


def cases(kernel: Kernel) -> list[Case]:
    shapes = (9, 32, 64), (32, 64), (32, 64), (9, 32, 64)
    return [Case("9x32x64", lambda: trial(*[random_array(shape, FLOAT32) for shape in shapes]))]
