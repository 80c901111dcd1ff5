"""Normalisations: ukern.layer_norm, and those that only models have."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ukern
from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.views import Shape, View
from ukern.steps.norms import Norm, normalise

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

Axes = tuple[int, ...]


def _compile(
    b: CallBuilder, norm: Norm, axes: Axes, names: tuple[str, ...], x: View, *affine: View
) -> None:
    b.elementwise = True
    normalise(b, norm, x, b.output(x.shape, FLOAT32), axes, **dict(zip(names, affine, strict=True)))


def normalised(
    x: Array, norm: Norm, axes: Axes, *, out: Array, threads: Any = None, **affine: Array
) -> Any:
    return call(_compile, (norm, axes, tuple(affine)), (x, *affine.values()), out, threads)


def reference(
    x: Array, norm: Norm, axes: Axes, weight: Any = 1, bias: Any = 0
) -> tuple[Array, Array]:
    if not x.size:
        return x, x
    with np.errstate(all="ignore"):
        d = x.astype(np.float64)
        d -= d.mean(axes, keepdims=True) if norm.centred else 0
        y = d / np.sqrt(np.square(d).mean(axes, keepdims=True) + np.float32(norm.epsilon))
        return y * weight + bias, EPSILON * (64 * (abs(y) + 1) * abs(weight) + 2 * abs(bias))


def trial(x: Array, out: Array, norm: Norm, axes: Axes, **affine: Array) -> Trial:
    work = norm.lines().work(x.size, x.nbytes * (1 + (out is not x)))
    exact = partial(reference, x, norm, axes, **affine)
    return Trial(normalised, (x, norm, axes), {"out": out, **affine}, exact, x.size, work)


def layer_trial(
    x: Array, out: Array, eps: float, new_result: bool = False, **affine: Array
) -> Trial:
    axes = tuple(range(-max([a.ndim for a in affine.values()], default=1), 0))
    work = Norm(eps).lines().work(x.size, x.nbytes * (1 + (out is not x)))
    exact = partial(reference, x, Norm(eps), axes, **affine)
    args = x, affine.get("weight"), affine.get("bias"), eps
    return Trial(ukern.layer_norm, args, {"out": out}, exact, x.size, work, new_result=new_result)


def _draw_values(d: Draw, shape: Shape) -> Array:
    """Some have a mean that dwarfs their spread, or no spread."""
    values = d.values(shape, FLOAT32) * d.choice((1, 100, 0.01, 0)) + d.choice(
        (0, 0.5, 777.7, -3e6)
    )
    d.spike(values)
    return values


def _draw_affine(d: Draw, shape: Shape, dense_axes: int | None) -> dict[str, Array]:
    return {name: d.array(shape, FLOAT32, dense_axes) for name in ("weight", "bias") if d.flag()}


def draw(d: Draw, kernel: Kernel) -> Trial:
    (shape, axis), norm = (
        draw_matrix(d, kernel),
        Norm(d.choice((1e-5, 1e-12, 1)), d.integer(0, 3) < 3),
    )
    if kernel.strategy == "groupedcolumns":
        group = d.choice((2, 3, d.integer(2, 70), kernel.rows))
        shape = (shape[0] % 140 + 2, d.integer(2, max(3, 100 // group)), group)
        x = d.place(_draw_values(d, shape), 3)
        return trial(x, draw_output(d, x, 3), norm, (0, 2), **_draw_affine(d, shape[1:], 2))
    x = d.place(_draw_values(d, shape), 1)
    affine = _draw_affine(d, d.choice((shape[1:], (shape[0], 1))), 2)
    return trial(x, draw_output(d, x, 1), norm, (axis,), **affine)


def draw_call(d: Draw) -> Trial:
    x = d.place(_draw_values(d, draw_layout(d)))
    affine = _draw_affine(d, x.shape[-d.integer(1, x.ndim) :], None)
    return layer_trial(x, draw_output(d, x, None), d.choice((1e-5, 1e-12, 1)), False, **affine)


def _arrays(shape: Shape, along: Shape) -> tuple[Array, Array, dict[str, Array]]:
    affine = {name: random_array(along, FLOAT32, i) for i, name in enumerate(("weight", "bias"))}
    return random_array(shape, FLOAT32), random_array(shape, FLOAT32), affine


def cases(kernel: Kernel) -> list[Case]:
    shape, axis = timed_axis(kernel)
    shape, axes = ((256, 32, 4), (0, 2)) if kernel.rows > 1 else (shape, (axis,))

    def build() -> Trial:
        x, out, affine = _arrays(shape, shape[1:])
        return trial(x, out, Norm(1e-5), axes, **affine)

    return [Case("x".join(map(str, shape)), build)]


def _timed(shape: Shape, new_result: bool = False) -> Trial:
    x, out, affine = _arrays(shape, shape[1:])
    return layer_trial(x, out, 1e-5, new_result, **affine)


def standard() -> Iterator[Case]:
    for shape in STANDARD_SHAPES:
        name = "layer_norm/" + "x".join(map(str, shape))
        yield Case(name, partial(_timed, shape, True), "layer_norm", routine=False)


def sweep(d: Draw) -> Case:
    shape = swept_lines(d, (64, 96, 192, 320, 384, 512, 768, 1024, 1280, 2048, 4096))
    return Case("layer_norm/" + "x".join(map(str, shape)), partial(_timed, shape), "layer_norm")
