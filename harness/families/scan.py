"""The rare reductions and running sums."""

from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.views import DType, Shape, View
from ukern.steps import reductions as steps
from ukern.steps.lines import Lines

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial


def _result(function: str, shape: Shape, dtype: DType) -> tuple[Shape, DType]:
    index = function.startswith("arg")
    return shape if function == "cumsum" else (shape[0], 1), np.dtype(np.int64) if index else dtype


def _compile(b: CallBuilder, function: str, flag: bool, x: View) -> None:
    out = b.output(*_result(function, x.shape, x.dtype))
    steps.scan(b, function, x, out, 1, divisor=1, last=flag, exclusive=flag)


def scanned(x: Array, function: str, flag: bool, *, out: Array, threads: Any = None) -> Any:
    """Along rows. `flag` is `last` or `exclusive`."""
    return call(_compile, (function, flag), (x,), out, threads)


def _exact(x: Array, function: str, flag: bool) -> Any:
    if function.startswith("arg"):
        at = getattr(x[:, ::-1] if flag else x, function)(1, keepdims=True)
        return x.shape[1] - 1 - at if flag else at
    if function == "cumsum":
        return np.pad(x, ((0, 0), (int(flag), 0))).cumsum(1)[:, : x.shape[1]]
    name = {"squares": "sum", "product": "prod"}.get(function, function)
    return getattr(x * x if function == "squares" else x, name)(1, keepdims=True)


def trial(x: Array, out: Array, function: str, flag: bool = False) -> Trial:
    def reference() -> tuple[Array, Array | None]:
        if x.dtype.kind != "f" or function.startswith("arg"):
            return _exact(x, function, flag), None
        with np.errstate(all="ignore"):
            exact, size = (_exact(y.astype(np.float64), function, flag) for y in (x, abs(x)))
        info = np.finfo(x.dtype)
        return exact, size * (info.eps + x.shape[1] * 2.0**-52) + info.smallest_normal

    work = Lines("scan", "", {}).work(x.size, x.nbytes + out.nbytes)
    return Trial(scanned, (x, function, flag), {"out": out}, reference, x.size, work)


def _dtype(kernel: Kernel) -> DType:
    return np.dtype(f"{kernel.type[0]}{kernel.element_size}")


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape, dtype = (d.around(kernel.rows, 2), d.integer(1, 30)), _dtype(kernel)
    values = d.rng.integers(0, 3, shape).astype(dtype) if d.flag() else d.values(shape, dtype)
    d.spike(values)
    out = d.array(*_result(kernel.strategy, shape, dtype), 0)
    return trial(d.place(values, 0), out, kernel.strategy, d.flag())


def cases(kernel: Kernel) -> list[Case]:
    def build() -> Trial:
        x = random_array((64, 100), _dtype(kernel))
        return trial(x, random_array(*_result(kernel.strategy, x.shape, x.dtype)), kernel.strategy)

    return [Case(f"{kernel.strategy} 64x100", build)]
