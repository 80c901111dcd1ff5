"""Max and average pooling, which only networks use."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ukern import Quant
from ukern.calls import CallBuilder, call
from ukern.core.arrays import Array, native
from ukern.core.kernels import Kernel
from ukern.core.views import View
from ukern.steps.chains import chain
from ukern.steps.pooling import pooling
from ukern.steps.window import Window

from ..draws import Draw
from ..memory import random_array
from ..operators.convolutions.draws import any_window, input_sides
from ..operators.convolutions.references import taps
from ..trial import Case, Trial

DTYPES = {"f32": "f4", "u8": "u1"}


class Pool(NamedTuple):
    kind: str
    window: Window
    quants: tuple[Quant, Quant] | None = None


def _compile(b: CallBuilder, stage: Pool, x: View) -> None:
    images, height, width, channels = x.shape
    image = height, width, channels
    layer = pooling(stage.kind, stage.window, image, native(x.dtype), stage.quants)
    chain(b, [layer], x, b.output((images, *layer.shape), layer.dtype))


def pool(x: Array, stage: Pool, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (stage,), (x,), out, threads)


def _window_sums(x: Array, window: Window) -> Array:
    if window.kernel == x.shape[1:3] and window.dilation == (1, 1) and not any(window.padding):
        return np.asarray(x.sum((1, 2), keepdims=True))
    return reduce(np.add, (pixels for _, _, pixels in taps(x, window)))


def model(x: Array, stage: Pool) -> Array:
    """The bits of a maximum or of an 8-bit average; a float average in float64."""
    window = stage.window
    if stage.kind == "max":
        lowest = 0 if x.dtype == np.uint8 else -np.inf
        return reduce(np.maximum, (pixels for _, _, pixels in taps(x, window, lowest)))
    top, left, bottom, right = window.counted
    counted = np.ones((1, top + x.shape[1] + bottom, left + x.shape[2] + right, 1))
    rest: Any = tuple(all - some for all, some in zip(window.padding, window.counted, strict=True))
    divisor = np.maximum(_window_sums(counted, window._replace(padding=rest)), 1)
    if not stage.quants:
        return _window_sums(x.astype(float), window) / divisor
    given, wanted = stage.quants
    total = _window_sums(x.astype(np.int64) - given.zero_point, window).astype(np.float32)
    ratio = given.scales / wanted.scales / divisor.astype(np.float32)
    return np.asarray(np.clip(np.rint(total * ratio) + wanted.zero_point, 0, 255), np.uint8)


def trial(x: Array, stage: Pool, out: Array) -> Trial:
    def reference() -> tuple[Array, float | None]:
        rounds = stage.kind == "average" and not stage.quants
        result = model(x.astype(x.dtype.newbyteorder("=")), stage)
        return result, (np.prod(stage.window.kernel) + 1) * 2.0**-23 if rounds else None

    work = stage.window.work(x.shape, x.shape[3], x.itemsize, 0)
    return Trial(pool, (x, stage), {"out": out}, reference, out.size, work)


def draw(d: Draw, kernel: Kernel) -> Trial:
    window, dtype, dense = any_window(d), DTYPES[kernel.type], d.choice((1, 1, None))
    counted: Any = tuple(d.choice((0, side, d.integer(0, side))) for side in window.padding)
    quants = None
    if kernel.type == "u8":
        scale = d.choice((0.1, 0.07, 1e-4))
        quants = Quant(0.1, d.integer(0, 255)), Quant(scale, d.integer(0, 255))
    sides = input_sides(d, window, d.integer(1, 4), d.integer(1, 4))
    channels = d.around(kernel.columns, 1)
    x = d.array((d.integer(1, 2), *sides, channels), dtype, dense)
    if kernel.type == "f32" and d.flag():
        x[x > 0.97] = np.nan
    out = d.array((len(x), *window.output(*sides), channels), dtype, dense)
    return trial(x, Pool(kernel.strategy, window._replace(counted=counted), quants), out)


def _timed(kind: str, type: str) -> Trial:
    quants = (Quant(0.1, 3), Quant(0.05, 7)) if type == "u8" else None
    stage = Pool(kind, Window((3, 3), (2, 2), padding=(1, 1, 1, 1)), quants=quants)
    x, out = (random_array((1, side, side, 256), DTYPES[type]) for side in (14, 7))
    return trial(x, stage, out)


def cases(kernel: Kernel) -> list[Case]:
    kind = kernel.strategy
    return [Case(f"{kind}_256_14x14_k3_s2", partial(_timed, kind, kernel.type))]
