"""From float32 to 8 bits and back."""

from functools import partial

import numpy as np

from ukern import Quant
from ukern.core.arrays import FLOAT32, UINT8, Array
from ukern.core.kernels import Kernel
from ukern.core.views import DType
from ukern.quant import stored_range
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_floats, draw_shape, draw_unary, map_trial, timed_case
from ..trial import Case, Trial
from .qadd import draw_quant


def quantise_model(x: Array, quant: Quant, dtype: DType) -> Array:
    """ONNX's QuantizeLinear of float32 values. NaN gives the least value."""
    low, high = stored_range(dtype)
    with np.errstate(all="ignore"):
        stored = np.rint(x / np.float32(quant.scale)) + quant.zero_point
    return np.asarray(np.minimum(np.fmax(stored, low), high)).astype(dtype)


def dequantise_model(x: Array, quant: Quant) -> Array:
    """ONNX's DequantizeLinear."""
    with np.errstate(all="ignore"):
        return np.asarray((x.astype(FLOAT32) - quant.zero_point) * np.float32(quant.scale))


def trial(quant: Quant, a: Array, out: Array) -> Trial:
    def reference(a: Array) -> tuple[Array, None]:
        return quantise_model(a, quant, out.dtype) if narrows else dequantise_model(a, quant), None

    narrows = a.dtype == FLOAT32
    make, stored = (maps.quantise, out.dtype) if narrows else (maps.dequantise, a.dtype)
    return map_trial(make, (quant, stored), reference, a, out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    shape, dtype = draw_shape(d, kernel), d.choice(("u1", "i1"))
    quant = draw_quant(d, d.choice((0.0235, 1, 1e-40, 3e30)), dtype)
    if kernel.type == "x8":
        return trial(quant, *draw_unary(d, d.values(shape, dtype), FLOAT32))
    values = draw_floats(d, shape, FLOAT32, 300 * quant.scale)
    if d.flag():  # ties, which multiplying by the reciprocal would round otherwise
        values = ((d.rng.integers(-256, 256, shape) + 0.5) * quant.scale).astype(FLOAT32)
    return trial(quant, *draw_unary(d, values, dtype))


def cases(kernel: Kernel) -> list[Case]:
    dtypes = (FLOAT32, UINT8) if kernel.type == "f32" else (UINT8, FLOAT32)
    return [timed_case(partial(trial, Quant(0.01, 128)), *dtypes)]
