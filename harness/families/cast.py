"""Conversions to and from integers and bool."""

from functools import partial

import numpy as np

from ukern.core.arrays import INT8, UINT8, Array
from ukern.core.kernels import Kernel
from ukern.core.views import DType
from ukern.steps import typed

from ..draws import Draw
from ..maps import DTYPES, draw_any, draw_shape, draw_unary, map_trial, timed_case
from ..trial import Case, Trial


def truncated(x: float, target: DType) -> int:
    limit = 2**31 if target.itemsize < 4 or target == np.int32 else 2**63
    fits = -limit <= x < (2**64 if target == np.uint64 else limit)
    return (int(x) if fits else -limit) % 2**64


def trial(source: DType, target: DType, a: Array, out: Array) -> Trial:
    def reference(a: Array) -> tuple[Array, None]:
        x = (a ^ 128).view(INT8) if source == INT8 else a
        if source.kind == "f" and target.kind != "b":
            x = np.array([truncated(v, target) for v in x.ravel().tolist()], "u8").reshape(x.shape)
        y = x.astype(target)
        return y.view(UINT8) ^ 128 if target == INT8 else y, None

    return map_trial(typed.cast, (source, target), reference, a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    held = DTYPES[kernel.type], DTYPES[kernel.strategy]
    source, target = (d.choice((UINT8, INT8)) if dtype == UINT8 else dtype for dtype in held)
    values = draw_any(d, draw_shape(d, kernel), held[0])
    return trial(source, target, *draw_unary(d, values, held[1]))


def cases(kernel: Kernel) -> list[Case]:
    dtypes = DTYPES[kernel.type], DTYPES[kernel.strategy]
    return [timed_case(partial(trial, *dtypes), *dtypes, note=f"_to_{kernel.strategy}")]
