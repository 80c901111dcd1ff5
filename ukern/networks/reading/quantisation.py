"""Reads QuantizeLinear and DequantizeLinear. Quantised constants stay quantised."""

from functools import lru_cache

import numpy as np

from ...core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ...core.views import DType
from ...quant import Quant
from ..formulas import quantise
from ..graph import Name, Stored
from .file import numpy_type
from .operation import Operation
from .scope import Scope, Unknown

FLOAT = 1  # ONNX's code for float32


@lru_cache(maxsize=64)
def unsigned_quant(scale: float, zero_point: int, dtype: DType) -> Quant:
    return Quant(scale, zero_point + 128 * (dtype == INT8))


def _parameters(s: Scope, o: Operation, dtype: DType, shape: tuple[int, ...] | None) -> list[Array]:
    """The scales and zero points, laid to broadcast over a constant of this shape."""
    o.expect("block_size", 0)
    axis, scales = o.attrs.pop("axis", 1), s.constant(o.input(1), "scale")
    zeros = s.constant(o.input(2), "zero point") if o.input(2) else np.zeros((), dtype)
    if scales.dtype != FLOAT32:
        raise ValueError(f"a scale of type {scales.dtype} is not supported")
    if zeros.dtype != dtype:
        raise ValueError(f"its zero point is {zeros.dtype}, but its values are {dtype}")
    laid = []
    for values in scales, zeros:
        sizes = [1] * len(shape or ())
        if values.size != 1:
            if shape is None:
                raise ValueError("per-axis quantisation is supported only for constants")
            if not -len(shape) <= axis < len(shape) or values.shape != (shape[axis],):
                raise ValueError(f"{values.shape} scales or zero points do not fit {shape}")
            sizes[axis] = -1
        laid.append(values.reshape(sizes))
    return laid


def read_quantise(s: Scope, o: Operation) -> Name | Array:
    o.expect("precision", 0, FLOAT)
    o.expect("saturate", 1, 0)  # it concerns 8-bit floats alone
    like, code = o.attrs.pop("like", ""), o.attrs.pop("output_dtype", 0)
    like = o.input(2) or like
    if like in s.refused:
        raise Unknown
    dtype = numpy_type(code) if code else s.dtype(like) if like else UINT8
    if dtype not in (UINT8, INT8):
        raise ValueError(f"the type {dtype} is not supported")
    x = s.operand(o.input(0), FLOAT32)
    if x in s.constants:
        values = s.constant(x, "input")
        s.budget.spend(repr(o.label), values.shape)
        scales, zeros = _parameters(s, o, dtype, values.shape)
        return quantise(values, scales, zeros, dtype)
    scale, zero = _parameters(s, o, dtype, None)
    return s.add(
        o, "Quantise", x, dtype=dtype, quant=unsigned_quant(float(scale), int(zero), dtype)
    )


def read_dequantise(s: Scope, o: Operation) -> Name | Stored:
    o.expect("output_dtype", 0, FLOAT)
    x = o.input(0)
    if x in s.refused:
        raise Unknown
    dtype = s.dtype(x)
    if x in s.constants and dtype in (UINT8, INT8, INT32):
        values = s.constant(x, "input")
        return Stored(values, *_parameters(s, o, dtype, values.shape))
    x = s.operand(x, UINT8, INT8)
    scale, zero = _parameters(s, o, dtype, None)
    return s.add(o, "Dequantise", x, quant=unsigned_quant(float(scale), int(zero), dtype))


def read_bias(s: Scope, o: Operation) -> Stored:
    bias, input_scale, weight_scale = (s.constant(name, "bias") for name in o.inputs)
    if bias.dtype != INT32:
        raise ValueError(f"its bias must be int32, not {bias.dtype}")
    bias = np.atleast_1d(bias)
    scales = (input_scale * weight_scale).reshape(*[1] * (bias.ndim - 1), -1)
    return Stored(bias, scales, np.zeros([1] * bias.ndim, INT32))


def as_tensor(s: Scope, o: Operation, name: Name) -> Name:
    """A float operand. A quantised constant gets a Dequantise node, so that it can stay 8-bit."""
    value = s.constants.get(name)
    if not isinstance(value, Stored) or value.values.itemsize > 1:
        return s.operand(name, FLOAT32)
    if value.scales.size > 1 or value.zero_points.size > 1:
        return name
    dtype = value.values.dtype
    quant = unsigned_quant(value.scales.item(), value.zero_points.item(), dtype)
    return s.add(o, "Dequantise", s.operand(s.new_constant(value.values, dtype)), quant=quant)
