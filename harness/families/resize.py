"""Resizing, which only networks use."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ukern import Quant
from ukern.calls import CallBuilder, call
from ukern.core.arrays import Array, native
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import View
from ukern.steps import resizing
from ukern.steps.resizing import COORDINATES, CROP, ROUNDINGS, Resampling

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial


class Resizing(NamedTuple):
    axes: tuple[tuple[int, Resampling], ...]
    fill: float = 0
    quants: tuple[Quant, Quant] | None = None


def _compile(b: CallBuilder, stage: Resizing, x: View) -> None:
    axes = dict(stage.axes)
    y = b.output(resizing.resized(x.shape, axes), native(x.dtype))
    resizing.resize(b, x, y, axes, stage.fill, stage.quants)


def resize(x: Array, stage: Resizing, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (stage,), (x,), out, threads)


def coordinates(how: Resampling) -> Array:
    """Of the outputs in the input, by the formulas of ONNX's specification."""
    real: Any = np.float32 if how.sampling in ROUNDINGS else np.float64
    i, scale = np.arange(how.output, dtype=real), real(how.scale or how.output / how.input)
    last, start, end = how.input - 1, how.start, how.end
    if how.output == 1 and how.coordinates in ("pytorch_half_pixel", "align_corners", CROP):
        return np.array([(how.coordinates == CROP) * (start + end) / 2 * last], real)
    if how.coordinates in ("align_corners", CROP):
        start, end = (start, end) if how.coordinates == CROP else (0, 1)
        return np.asarray(i * ((end - start) * last) / (how.output - 1) + start * last)
    uncovered = how.input - how.output / (how.scale or how.output / how.input)
    shifts = {
        "asymmetric": (0, 0), "tf_half_pixel_for_nn": (0.5, 0),
        "half_pixel_symmetric": (0.5, uncovered / 2 - 0.5),
    }  # fmt: skip
    before, after = shifts.get(how.coordinates, (0.5, -0.5))
    return np.asarray((i + before) / scale + after)


def matrix(how: Resampling) -> tuple[Array, Array]:
    """The weight of each input in each output, and which outputs are extrapolated."""
    at = coordinates(how).astype(float)[:, None]
    outside = (how.coordinates == CROP) & ((at < 0) | (at.astype("f4") > how.input - 1))
    at = np.where(outside, 0, at)
    if how.sampling in ROUNDINGS:
        ways = np.ceil(at - 0.500001), np.floor(at + 0.500001), np.floor(at), np.ceil(at)
        picked = np.clip(ways[ROUNDINGS.index(how.sampling)], 0, how.input - 1)
        return 1.0 * (picked == np.arange(how.input)), outside[:, 0]
    stretch = min(how.scale or how.output / how.input, 1) if how.antialias else 1
    margin = 0 if how.exclude_outside else int(3 / stretch) + 2
    pixels = np.arange(-margin, how.input + margin)
    d, a = abs(pixels - at) * stretch, how.cubic_a
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    cubic = np.where(d < 1, near, np.where(d < 2, far, 0))
    weights = cubic if how.sampling == "cubic" else np.maximum(1 - d, 0)
    weights = weights @ (np.clip(pixels, 0, how.input - 1)[:, None] == np.arange(how.input))
    total = weights.sum(1, keepdims=True)
    return weights / np.where(total, total, 1) if how.input > 1 else at * 0 + 1, outside[:, 0]


def model(x: Array, stage: Resizing) -> tuple[Array, float | None]:
    """The result, which for 8 bits is not rounded, and the error allowed."""
    y, gain = x.astype(float), 1.0
    for axis, how in stage.axes:
        weights, outside = matrix(how)
        y = np.moveaxis(y, axis, -1) @ weights.T
        y[..., outside] = stage.fill
        y, gain = np.moveaxis(y, -1, axis), gain * max(1, abs(weights).sum(1).max())
    taps = sum(how.taps for _, how in stage.axes)
    if taps == len(stage.axes) and not stage.quants:
        return y.astype(native(x.dtype)), None
    if x.dtype.kind == "f":
        return y, (taps + 4) * 2.0**-23 * gain * max(abs(stage.fill), abs(x).max())
    given, wanted = stage.quants or resizing.PLAIN_BYTES
    y = (y - given.zero_point) * (ratio := given.scale / wanted.scale) + wanted.zero_point
    return np.clip(y, 0, 255), 0.5 + (taps + 4) * 2.0**-15 * gain * ratio


def trial(x: Array, stage: Resizing, out: Array) -> Trial:
    work = Work(x.nbytes + out.nbytes, read=x.nbytes)
    return Trial(resize, (x, stage), {"out": out}, partial(model, x, stage), out.size, work)


def _any_axis(d: Draw, sampling: str, coordinates: str) -> Resampling:
    input, scale = d.integer(2, 9), d.choice((0, 0, 2, 0.5, 1.7, 0.75, 3))
    output = int(input * scale) or d.integer(1, 20)
    start, end = (d.integer(-2, 10) / 8 for _ in range(2)) if coordinates == CROP else (0, 1)
    antialias, excludes = d.integer(0, 3) == 3, d.integer(0, 3) == 3
    excludes &= coordinates != "tf_half_pixel_for_nn"
    cubic_a = d.choice((-0.75, -0.5))
    return Resampling(
        input, output, sampling, coordinates, scale, start, end, antialias, excludes, cubic_a
    )


def draw(d: Draw, kernel: Kernel) -> Trial:
    copies = kernel.strategy == "nearest"
    dtype = d.choice(("f4", "u1", "i2")) if copies else {"f32": "f4", "u8": "u1"}[kernel.type]
    sampling = d.choice(ROUNDINGS if copies else ("linear", "linear", "cubic"))
    coordinates, rank = d.choice(COORDINATES), d.integer(2, 4)
    moved = d.permutation(rank - 1)[: d.integer(1, 3)]
    axes = {axis: _any_axis(d, sampling, coordinates) for axis in moved}
    shape = [axes[a].input if a in axes else d.integer(1, 3) for a in range(rank - 1)]
    shape.append(d.choice((1, d.around(kernel.columns // (1 + 3 * (copies and dtype == "f4")), 2))))
    quants = None
    if kernel.type == "u8" and d.flag():
        quants = Quant(0.1, d.integer(0, 255)), Quant(d.choice((0.1, 0.07)), d.integer(0, 255))
    x = d.array(tuple(shape), dtype, d.choice((1, rank, None)))
    out = d.array(resizing.resized(x.shape, axes), dtype, d.choice((1, rank, None)))
    return trial(x, Resizing(tuple(axes.items()), d.integer(0, 9), quants), out)


def _timed(kernel: Kernel, planar: bool) -> Trial:
    how = Resampling(28, 56, "floor" if kernel.strategy == "nearest" else "linear", "half_pixel")
    axes = {1 + planar: how, 2 + planar: how}
    shape, dtype = (
        (1, 32, 28, 28) if planar else (1, 28, 28, 32),
        "u1" if kernel.type == "u8" else "f4",
    )
    x, out = random_array(shape, dtype), random_array(resizing.resized(shape, axes), dtype)
    return trial(x, Resizing(tuple(axes.items())), out)


def cases(kernel: Kernel) -> list[Case]:
    return [
        Case(
            f"{kernel.strategy}_32_28x28_twice_{layout}", partial(_timed, kernel, layout == "nchw")
        )
        for layout in ("nhwc", "nchw")
    ]
