"""Dynamically quantised layers. Only the model's input is quantised, since a last bit of any other
tensor could move a value by a whole step."""

from math import prod

import numpy as np

from ukern.core.arrays import FLOAT32, INT8, UINT8
from ukern.core.views import Shape

from ..drawing import Drawing, Value


def _layer(
    g: Drawing, x: Value, op: str, shape: Shape, channels: Shape, **attrs: object
) -> str | None:
    """`channels` is the shape of what has one value for each output."""
    if g.w.opset < 11 or x.name != "x" or not g.array(x.name).any():
        return None
    d, w, each = g.d, g.w, g.d.choice(((), channels))
    dtype, largest = d.choice((INT8, UINT8)), d.choice((20, 50, 127))
    middle = 128 * (dtype == UINT8)
    weights = (d.rng.integers(-largest, largest + 1, shape) + middle).astype(dtype)
    zeros = np.asarray(d.rng.integers(-3, 4, each * (len(each) == 1)) * d.flag() + middle, dtype)
    scales = np.asarray(d.rng.uniform(1, 2, each) / largest / prod(shape) ** 0.25, FLOAT32)
    values, scale, zero = w.several(3, "DynamicQuantizeLinear", x.name)
    sums = w(op, values, weights, zero, zeros, **attrs)  # type: ignore[arg-type]
    y = w("Mul", w("Cast", sums, to=1), w("Mul", scale, scales))
    return w("Add", g.floats(*channels), y) if d.flag() else y


def dense(g: Drawing, x: Value) -> str | None:
    outputs = g.d.choice((x.shape[-1], 1, 17, 40))
    return _layer(g, x, "MatMulInteger", (x.shape[-1], outputs), (outputs,))


def convolution(g: Drawing, x: Value) -> str | None:
    if len(x.shape) not in (3, 4):
        return None
    groups, (attrs, _) = g.d.choice((1, x.shape[1])), g.window(x, dilates=True)

    shape = groups * g.d.choice((1, 2, 9)), x.shape[1] // groups, *attrs["kernel_shape"]
    channels = shape[0], *[1] * (len(shape) - 2)
    return _layer(g, x, "ConvInteger", shape, channels, group=groups, **attrs)


DRAWS = dense, convolution
