"""ONNX's float operators in NumPy, from the specification and with none of the library's code.

Those that are not here go to the onnx package's evaluator.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.steps.window import Window

from ...families import pool
from ..convolutions import references as conv
from .description import Step

Attrs = dict[str, Any]


def window(attrs: Attrs, kernel: Any, size: Any) -> Window:
    """With all its padding spelled out. One of a single dimension gets a height of 1."""
    rank, mode = len(kernel), attrs.get("auto_pad", "")
    pads, rows = attrs.get("pads", [0] * 2 * rank), [(1, 1, 1, 0, 0, 0)] * (2 - rank)
    for axis, (taps, n) in enumerate(zip(kernel, size, strict=True)):
        stride, apart = (attrs.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
        before, after, reach, over = pads[axis], pads[axis + rank], (taps - 1) * apart + 1, 0
        if mode.startswith("SAME"):
            total = max(0, (n - 1) // stride * stride + reach - n)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        elif attrs.get("ceil_mode"):
            over = -(before + n + after - reach) % stride
            over *= after + over < reach  # a window may not start past the image
        rows.append((taps, stride, apart, before, after, after + over))
    kernels, strides, dilations, befores, afters, ends = zip(*rows, strict=True)
    counted = befores + afters if attrs.get("count_include_pad") else (0, 0, 0, 0)
    return Window(kernels, strides, dilations, befores + ends, counted)


def _on_image(x: Array, function: Callable[[Array], Array]) -> Array:
    """Applies a function of (N, H, W, C) images to (N, C, H, W) or (N, C, W)."""
    y = function((x if x.ndim == 4 else x[:, :, None]).transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    return y if x.ndim == 4 else y[:, :, 0]


def convolved(attrs: Attrs, x: Array, weight: Array, bias: Any = None, quants: Any = None) -> Array:
    taps = window(attrs, weight.shape[2:], x.shape[2:])
    layer = weight if x.ndim == 4 else weight[:, :, None], bias, attrs.get("group", 1), taps
    return _on_image(x, lambda image: conv.model(image, *layer, quants))


def pooled(kind: str, attrs: Attrs, x: Array, quants: Any = None) -> Array:
    stage = pool.Pool(kind, window(attrs, attrs["kernel_shape"], x.shape[2:]), quants)
    return _on_image(x, lambda image: pool.model(image, stage))


def _gemm(attrs: Attrs, a: Array, b: Array, c: Any = None) -> Any:
    a, b = a.mT if attrs.get("transA") else a, b.T if attrs.get("transB") else b
    y = attrs.get("alpha", 1) * (a.astype(float) @ b)
    return y + attrs.get("beta", 1) * c if c is not None and attrs.get("beta", 1) else y


def _clip(attrs: Attrs, x: Array, low: Any = None, high: Any = None) -> Any:
    limits: Any = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    low = attrs.get("min", limits.min) if low is None else low
    return np.minimum(np.maximum(x, low), attrs.get("max", limits.max) if high is None else high)


def _normalised(attrs: Attrs, x: Array, *vectors: Array) -> Any:
    gain, bias, mean, variance = (v.astype(float).reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
    return (x - mean) / np.sqrt(variance + attrs.get("epsilon", 1e-5)) * gain + bias


def _softmax(attrs: Attrs, x: Array) -> Any:
    old = attrs["opset"] < 13
    axis = attrs.get("axis", 1 if old else -1) % x.ndim
    axes = tuple(range(axis, x.ndim)) if old else axis
    powers = np.exp(x.astype(float) - x.max(axes, keepdims=True))
    return powers / powers.sum(axes, keepdims=True)


def _pad(attrs: Attrs, x: Array, pads: Any = None, value: Any = None, axes: Any = None) -> Any:
    widths, mode = np.zeros((x.ndim, 2), int), attrs.get("mode", "constant")
    widths[slice(None) if axes is None else axes] = np.reshape(attrs.get("pads", pads), (2, -1)).T
    spans = zip(x.shape, widths, strict=True)
    x = x[tuple(slice(max(-a, 0), n + min(z, 0)) for n, (a, z) in spans)]
    fill = {"constant_values": attrs.get("value", 0) if value is None else value}
    return np.pad(x, np.maximum(widths, 0), mode, **(fill if mode == "constant" else {}))


def _hard_sigmoid(attrs: Attrs, x: Array) -> Any:
    return np.clip(x * attrs.get("alpha", 0.2) + attrs.get("beta", 0.5), 0, 1)


# Each takes the attributes, with the opset among them, and then the inputs.
FORMULAS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, a, b: a + b,
    "AveragePool": lambda attrs, x: pooled("average", attrs, x),
    "BatchNormalization": _normalised,
    "Clip": _clip,
    "Conv": convolved,
    "Flatten": lambda attrs, x: x.reshape(prod(x.shape[: attrs.get("axis", 1)]), -1),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: x.mean(tuple(range(2, x.ndim)), float, keepdims=True),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda _, x: x * _hard_sigmoid({"alpha": 1 / 6}, x),
    "MaxPool": lambda attrs, x: pooled("max", attrs, x.astype(FLOAT32)),
    "Mul": lambda _, a, b: a * b,
    "Pad": _pad,
    "Relu": lambda _, x: np.maximum(x, 0),
    "Sigmoid": lambda _, x: 1 / (1 + np.exp(-x.astype(float))),
    "Softmax": _softmax,
    "Tanh": lambda _, x: np.tanh(x.astype(float)),
}


def apply(step: Step, opset: int, *inputs: Any) -> list[Array]:
    """The outputs of one node. An input that is left out is None."""
    if step.op in FORMULAS:
        y = FORMULAS[step.op]({"opset": opset} | step.attrs, *inputs)
        return [np.asarray(y).astype(inputs[0].dtype, copy=False)]
    from .writing import by_evaluator

    return by_evaluator(step, opset, inputs)
