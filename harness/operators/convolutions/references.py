"""What convolutions must give, in NumPy. Images are (N, H, W, C) here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import ukern
from ukern import Quant
from ukern.core.arrays import Array
from ukern.core.methods import DEFAULT_METHOD, Method
from ukern.steps.requantising import Quants
from ukern.steps.window import Window

from ...trial import Trial, largest_finite, may_use_winograd, uses_bfloat16
from ..activations import activated
from ..products.references import dot_tolerance, finished, stored

WINOGRAD_ERROR = 3e-5  # of the largest result
OUTLIER = 1e4  # times the median magnitude
BFLOAT16_PRODUCT = (1 + 2.0**-8) ** 2 - 1  # the most that rounding both factors moves a product

Pair = tuple[Array, Array]


def taps(x: Array, window: Window, fill: float = 0) -> Iterator[tuple[int, int, Array]]:
    """For each tap of the window, the pixels that it meets."""
    top, left, bottom, right = window.padding
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=fill)
    height, width = window.output(*x.shape[1:3])
    for ky, kx in np.ndindex(*window.kernel):
        from_tap = padded[:, ky * window.dilation[0] :, kx * window.dilation[1] :]
        yield ky, kx, from_tap[:, :: window.stride[0], :: window.stride[1]][:, :height, :width]


def sums(x: Array, weight: Array, groups: int, window: Window) -> Array:
    """In float64, which holds any 8-bit sum exactly."""
    shape = (len(x), *window.output(*x.shape[1:3]), len(weight))
    total = np.zeros((groups, int(np.prod(shape[:3])), len(weight) // groups))
    by_group = weight.astype(float).reshape(groups, -1, *weight.shape[1:])
    for ky, kx, pixels in taps(x.astype(float), window):
        rows = pixels.reshape(total.shape[1], groups, weight.shape[1]).transpose(1, 0, 2)
        tap = np.ascontiguousarray(by_group[..., ky, kx].mT)
        total += rows * tap if weight.shape[1] == 1 else rows @ tap
    return total.transpose(1, 0, 2).reshape(shape)


def model(
    x: Array, weight: Array, bias: Array | None, groups: int, window: Window,
    quants: Quants | None = None, clamp: Any = None, dtype: Any = np.uint8,
) -> Array:  # fmt: skip
    """The bits of an 8-bit convolution, as `dtype`; a float one in float64."""
    if not quants:
        total = sums(x, weight, groups, window) + (0 if bias is None else bias)
        return stored(total, clamp, float)
    centred = weight - quants.weight.zero_points.reshape(-1, 1, 1, 1)
    total = sums(x - quants.input.zero_points, centred, groups, window).astype(np.int64)
    total += 0 if bias is None else bias
    with np.errstate(over="ignore", under="ignore"):
        scales = quants.input.scales * quants.weight.scales
    return finished(total, scales, quants.out, clamp, dtype)


def winograd_tolerance(
    x: Array, weight: Array, window: Window, result: Array, size: Array
) -> Array:
    """Relative to the largest result that no outlier reaches, or that the window's own outlier gives.

    `size` is the sum of the magnitudes of a result's terms.
    """
    magnitudes, groups = abs(x.astype(float)), x.shape[3] // weight.shape[1]
    ordinary = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    pixels = np.asarray(magnitudes.reshape(*x.shape[:3], groups, weight.shape[1]).max(-1))
    peaks = np.max([met for *_, met in taps(pixels, window)], 0).repeat(len(weight) // groups, -1)
    clean = peaks <= OUTLIER * (np.median(ordinary) if ordinary.size else 0)
    scale = np.maximum(largest_finite(result[clean]), np.where(clean, 0, peaks * abs(weight).max()))
    floats = np.finfo(np.float32)
    # The other terms are for a few results that all cancel, and for underflow.
    return np.asarray(WINOGRAD_ERROR * scale + 4 * floats.eps * size + floats.tiny)


def _float_reference(x: Array, layer: dict[str, Any], window: Window, plan: ukern.Plan) -> Pair:
    weight, bias, groups = layer["weight"], layer["bias"], layer["groups"]
    result = model(x, weight, bias, groups, window)
    products = sums(abs(x), abs(weight), groups, window)
    size = products + (0 if bias is None else abs(bias))
    if may_use_winograd(plan):
        tolerance = winograd_tolerance(x, weight, window, result, size)
    else:
        tolerance = dot_tolerance(weight[0].size, size, result, np.float32, np.float32)
    if layer["precision"] == "bfloat16" and uses_bfloat16(plan):  # which flushes subnormals too
        tolerance += BFLOAT16_PRODUCT * products + weight[0].size * np.finfo(np.float32).tiny
    # A window of zeros gives the bias exactly, and nothing is near an infinity.
    tolerance = np.where((products > 0) & np.isfinite(result), tolerance, 0)
    if layer["activation"]:
        return activated(layer["activation"], result, tolerance)
    return stored(result, layer["clamp"], float), tolerance


@dataclass(frozen=True)
class ConvTrial(Trial):
    # The arguments that its Conv2d was made with, for the peers.
    layer: dict[str, Any] = field(default_factory=dict)


def trial(
    x: Array, weight: Array, bias: Array | None, groups: int, window: Window, layout: str,
    out: Array, quants: Any = None, clamp: Any = None, activation: str | None = None,
    method: Method = DEFAULT_METHOD,
) -> ConvTrial:  # fmt: skip
    """`x` and `out` are in `layout`. `quants` are those of the input, the weights and the result."""
    axes = (0, 2, 3, 1) if layout == "NCHW" else (0, 1, 2, 3)
    layer = {
        "weight": weight, "bias": bias, "groups": groups, "clamp": clamp, "layout": layout,
        "stride": window.stride, "dilation": window.dilation, "padding": window.padding,
        "activation": activation, **method._asdict(),
        **dict(zip(("input_quant", "weight_quant", "out_quant"), quants or (), strict=False)),
    }  # fmt: skip
    conv = ukern.Conv2d(**layer)

    def reference() -> tuple[Array, Array | None]:
        image, back = x.transpose(axes), np.argsort(axes)
        if quants:
            given = [q if isinstance(q, Quant) else Quant(1, q) for q in quants[:2]]
            own, dtype = Quants(given[0], given[1], quants[2]), out.dtype.newbyteorder("=")
            result = model(image, weight, bias, groups, window, own, clamp, dtype)
            return result.transpose(back), None
        result, tolerance = _float_reference(image, layer, window, ukern.plan(conv, x, out=out))
        return result.transpose(back), tolerance.transpose(back)

    work = window.work(x.transpose(axes).shape, len(weight), x.itemsize, weight.shape[1])
    read = work.read + weight.nbytes
    work = work._replace(bytes=read + out.nbytes, read=read)
    return ConvTrial(conv, (x,), {"out": out}, reference, out.size, work, layer)
