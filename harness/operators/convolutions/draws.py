"""Random convolutions."""

from typing import Any

import numpy as np

from ukern import FixedPoint, Quant
from ukern.core.arrays import Array
from ukern.core.methods import ALGORITHMS, DEFAULT_METHOD, Method
from ukern.core.views import Shape
from ukern.ops.conv2d import AXES
from ukern.steps.epilogue import NAMED
from ukern.steps.window import Window

from ...draws import Draw
from ...trial import Trial
from ..products.draws import BYTES, zero_points
from .references import trial


def any_method(d: Draw, algorithms: tuple[str, ...] = ALGORITHMS) -> Method:
    return Method(d.choice(algorithms), "bfloat16" if d.integer(0, 3) == 3 else "float32")


def any_window(d: Draw) -> Window:
    def pair(*options: int) -> tuple[int, int]:
        first = d.choice(options)
        return first, d.choice((first, first, d.choice(options)))

    kernel, dilation = pair(3, 1, 1, 2, 3, 4, 5, 7), pair(1, 1, 1, 2, 3)
    halves = [side // 2 * gap for side, gap in zip(kernel, dilation, strict=True)] * 2
    uneven = [d.integer(0, half + 2) for half in halves]
    top, left, bottom, right = d.choice((halves, halves, [0] * 4, uneven))
    return Window(kernel, pair(1, 1, 2, 3), dilation, (top, left, bottom, right))


def input_sides(d: Draw, window: Window, height: int, width: int) -> tuple[int, int]:
    """Of an image that gives at least this many pixels."""
    height, width = (
        max(1, (n - 1) * window.stride[axis] + window.reach(axis) - sum(window.padding[axis::2]))
        + d.integer(0, window.stride[axis] - 1)
        for axis, n in enumerate((height, width))
    )
    return height, width


def wide_window(d: Draw) -> Window:
    """Dilated so far that some taps, or all but one, meet only padding."""
    down, across = d.integer(4, 40), d.integer(4, 40)
    dilation = down, d.choice((down, across))
    top, left = dilation
    uneven = top, d.integer(0, left), d.integer(0, top + 2), left
    padding = d.choice(((top, left, top, left), (top, left, top, left), uneven))
    return Window((3, 3), d.choice(((1, 1), (1, 1), (2, 2), (1, 3))), dilation, padding)


def winograd_window(d: Draw) -> Window:
    uneven = d.integer(0, 3), d.integer(0, 3), d.integer(0, 3), d.integer(0, 3)
    return Window((3, 3), (1, 1), (1, 1), d.choice(((1, 1, 1, 1), (1, 1, 1, 1), (0,) * 4, uneven)))


def _roughen(d: Draw, x: Array) -> None:
    """Gives (N, H, W, C) floats what Winograd would smear: an offset, quiet regions, zeros, outliers."""
    if d.flag():
        np.maximum(x, 0, out=x)  # as after a ReLU
    for _ in range(d.integer(0, 2)):
        top, left = (d.integer(0, n - 1) for n in x.shape[1:3])
        x[:, top : top + d.integer(3, 9), left : left + d.integer(3, 9)] *= d.choice((0, 0, 1e-3))
    # Only one may come near overflow, or the order of the sum would decide the result.
    values = [d.choice((1e8, -1e6, 1e30, np.nan, np.inf, -np.inf)) for _ in range(d.integer(0, 3))]
    for value in values or [3e38][: d.flag()]:
        x[tuple(d.integer(0, n - 1) for n in x.shape)] = value


def _quants(
    d: Draw, x: Array, weight: Array, result: str, plain: bool
) -> tuple[tuple[Any, ...], Any]:
    """The three quants, and the result's type. `plain` ones suit the fastest kernels."""
    centre = np.iinfo(weight.dtype).min + 128
    zeros = np.array([centre]) if plain or d.flag() else zero_points(d, weight.dtype, len(weight))
    zero, typical = int(zero_points(d, x.dtype)[0]), 5000 * weight[0].size ** 0.5
    dtype = {"s32": "i4", "f32": "f4"}.get(result) or d.choice(BYTES)
    out_zero = int(zero_points(d, dtype)[0]) if dtype in BYTES else 0
    if result in ("s32", "fixed"):
        stage = FixedPoint(d.integer(2**30, 2**31 - 1), int(np.log2(typical / 80)), out_zero)
        return (zero, int(zeros[0]), stage if result == "fixed" else None), dtype
    scales = 0.01 + d.rng.random(d.choice((len(weight), 1))) * 0.02
    factor = 1 if plain else d.choice((1, 1, 2**-13, 2**17))
    out = Quant(0.0004 * typical / 40 * factor, out_zero) if result == "u8" else None
    return (Quant(0.02, zero), Quant(scales, zeros), out), dtype


def convolution(
    d: Draw, image: Shape, outputs: int, groups: int, window: Window, type: str,
    plain: bool = False, planes: bool = False, method: Method = DEFAULT_METHOD,
    rough: bool = False,
) -> Trial:  # fmt: skip
    """`image` is (N, H, W, C), and `type` "float", or one of the results of an 8-bit product.

    With `planes`, the pixels of a row adjoin. A `rough` float image has outliers and zeros.
    """
    layout = "NCHW" if planes else d.choice(("NHWC", "NCHW"))
    dense = d.choice((4, 1, 2 if planes else None))
    types = ("f4", "f4") if type == "float" else (d.choice(BYTES), d.choice(BYTES))

    def images(shape: Shape, dtype: Any) -> Array:
        laid_out = shape if layout == "NHWC" else (shape[0], shape[3], *shape[1:3])
        return d.array(laid_out, dtype, dense)

    x = images(image, types[0])
    if rough and x.size and type == "float":
        _roughen(d, x.transpose(AXES[layout]))
    else:
        d.spike(x)
    weight = d.array((outputs, image[3] // groups, *window.kernel), types[1])
    quants, dtype, clamp = None, "f4", d.choice((None, (0, 6), (-0.25, np.inf)))
    bias = d.array((outputs,), "f4" if type == "float" else "i4") if d.flag() else None
    if type != "float":
        quants, dtype = _quants(d, x, weight, type, plain)
        least = np.iinfo(dtype).min if dtype in BYTES else -9000
        clamp = clamp and (least + 20, least + 200 if dtype in BYTES else 7000)
        if bias is not None and (plain or not isinstance(quants[0], Quant) or d.flag()):
            bias >>= 17
        elif bias is not None and d.flag():
            bias[...] = np.where(bias < 0, -(2**31), 2**31 - 1) - (bias >> 20)
    out = images((image[0], *window.output(*image[1:3]), outputs), dtype)
    takes_winograd = type == "float" and (window.kernel, window.stride) == ((3, 3), (1, 1))
    if method.algorithm == "winograd" and not takes_winograd:
        method = method._replace(algorithm="auto")
    named = type == "float" and not clamp and d.flag()
    activation = d.choice(sorted(NAMED)) if named else None
    return trial(x, weight, bias, groups, window, layout, out, quants, clamp, activation, method)
