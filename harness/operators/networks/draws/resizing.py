"""Resize, Upsample and ConvTranspose."""

from typing import Any

import numpy as np

from ukern.core.arrays import Array
from ukern.core.views import Shape
from ukern.steps.resizing import ROUNDINGS

from ....draws import Draw
from ..drawing import Drawing, Value


def _resized(g: Drawing, x: Value, mode: str) -> tuple[str, tuple[int, ...]] | None:
    """Scales are powers of two, so that no coordinate is rounded across a boundary."""
    d, opset = g.d, g.w.opset
    if opset < 11 and mode != "nearest":  # onnx's evaluator has no such operator
        return None
    scales = np.ones(len(x.shape), np.float32)
    for axis in d.permutation(len(x.shape))[: d.integer(1, 2)]:
        scales[axis] = 0.5 if opset > 10 and x.shape[axis] % 2 == 0 and d.flag() else 2
    sizes = (scales * x.shape).astype(np.int64)
    if opset == 10 or sizes.prod() > 2**14:
        return None
    if opset < 10:
        return g.w("Upsample", x.name, scales), tuple(sizes.tolist())
    modes = "half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners"
    attrs: dict[str, Any] = {
        "mode": mode, "nearest_mode": d.choice(ROUNDINGS),
        "coordinate_transformation_mode": d.choice(modes[: 3 + (mode != "nearest")]),
    }  # fmt: skip
    if opset >= 18 and mode != "nearest":
        attrs["antialias"] = d.integer(0, 1)
    empty = np.empty(0, np.float32) if opset < 13 else ""
    inputs = (empty, scales) if d.flag() else (empty, empty, sizes)
    return g.w("Resize", x.name, *inputs, **attrs), tuple(sizes.tolist())


def nearest(g: Drawing, x: Value) -> Value | None:
    made = _resized(g, x, "nearest")
    return made and Value(*made, x.scale)


def interpolated(g: Drawing, x: Value) -> str | None:
    made = _resized(g, x, g.d.choice(("linear", "linear", "cubic")))
    return made and made[0]


def any_transposed(d: Draw, x: Shape) -> tuple[Shape, dict[str, Any]]:
    """The shape of a ConvTranspose's weight, and its attributes."""

    def sides(least: int, most: int) -> list[int]:
        return [d.integer(least, most) for _ in x[2:]]

    groups, strides = d.choice([g for g in (1, 2, x[1]) if x[1] % g == 0]), sides(1, 3)
    options: list[dict[str, Any]] = [
        {"pads": sides(0, 2) + sides(0, 2)}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"},
        {"output_shape": [n * s + d.integer(0, 1) for n, s in zip(x[2:], strides, strict=True)]},
    ]  # fmt: skip
    attrs = {
        "group": groups, "strides": strides, "dilations": sides(1, d.choice((1, 3))),
        "output_padding": [d.integer(0, stride - 1) for stride in strides],
    }  # fmt: skip
    return (x[1], d.integer(1, 5), *sides(1, 5)), attrs | d.choice(options)


def scattered(attrs: Any, x: Array, weight: Array, bias: Array | None = None) -> Array:
    """ConvTranspose, a tap at a time. onnx's evaluator mixes up groups."""
    rank, groups, kernel = x.ndim - 2, attrs.get("group", 1), np.array(weight.shape[2:])
    sides, mode = np.array(x.shape[2:]), attrs.get("auto_pad", "NOTSET")
    strides, dilations = (np.array(attrs.get(a, [1] * rank)) for a in ("strides", "dilations"))
    full = strides * (sides - 1) + dilations * (kernel - 1) + 1 + attrs.get("output_padding", 0)
    before, after = np.reshape(attrs.get("pads", [0] * 2 * rank), (2, rank))
    wanted = full - before - after
    if "output_shape" in attrs or mode.startswith("SAME"):
        wanted = np.array(attrs.get("output_shape", sides * strides))
        before = np.maximum(full - wanted + (mode != "SAME_UPPER"), 0) // 2
    y = np.zeros((len(x), groups, weight.shape[1], *np.maximum(full, before + wanted)))
    pixels = x.reshape(len(x), groups, -1, *sides).astype(float)
    for tap in np.ndindex(*kernel):
        at = map(slice, tap * dilations, tap * dilations + (sides - 1) * strides + 1, strides)
        matrices = weight[:, :, *tap].reshape(groups, -1, weight.shape[1])
        y[:, :, :, *at] += np.einsum("ngc...,gco->ngo...", pixels, matrices)
    y = y.reshape(len(x), -1, *y.shape[3:])[:, :, *map(slice, before, before + wanted.clip(0))]
    return (y if bias is None else y + bias.reshape(-1, *[1] * rank)).astype(x.dtype)


def transposed(g: Drawing, x: Value) -> str | None:
    if len(x.shape) not in (3, 4) or np.prod(x.shape) > 2**11:
        return None
    shape, attrs = any_transposed(g.d, x.shape)
    bias = [g.floats(shape[1] * attrs["group"])] * g.d.flag()
    return g.w("ConvTranspose", x.name, g.floats(*shape) / shape[0], *bias, **attrs)


FORMULAS = {"ConvTranspose": scattered}
DRAWS = interpolated, transposed
EXACT = (nearest,)
