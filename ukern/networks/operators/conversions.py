"""QuantizeLinear, DequantizeLinear and Cast. Quantised constants stay quantised."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ...core.views import DType, Shape
from ...quant import Quant, stored_range
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context, Known, Node, Operator
from ..scope import Operation, Scope, Unknown
from ..tensors import RUN_TIME_TYPES, Name, QuantisedTensor, is_half
from .base import Elementwise, OnnxOperator, spell
from .mapped import cast, narrowed, widened
from .numbers import TEXT, is_whole, largest
from .views import Identity, Reshaped

FLOAT = 1  # ONNX's code for float32


def saturated(steps: Array, zero_point: Any, dtype: DType = UINT8) -> Array:
    """Rounds half to even and saturates. NaN becomes the lowest value, as in the kernels."""
    low, high = stored_range(dtype)
    return np.asarray(np.fmin(np.fmax(np.rint(steps) + zero_point, low), high)).astype(dtype)


def quantise(x: Any, scale: Any, zero_point: Any, dtype: DType = UINT8) -> Array:
    return saturated(np.asarray(x, FLOAT32) / np.asarray(scale, FLOAT32), zero_point, dtype)


class Quantise(Elementwise):
    quant: Quant
    takes = None

    def evaluate(self, c: Context, x: Array) -> Any:
        return quantise(x, self.quant.scale, self.quant.zero_point)

    def kernel(self) -> Map:
        return maps.quantise(self.quant, UINT8)


class Dequantise(Elementwise):
    quant: Quant
    takes = None

    def evaluate(self, c: Context, x: Array) -> Any:
        return (x.astype(FLOAT32) - self.quant.zero_point) * self.quant.scales[0]

    def kernel(self) -> Map:
        return maps.dequantise(self.quant, UINT8)


@lru_cache(maxsize=64)
def unsigned_quant(scale: float, zero_point: int, dtype: DType) -> Quant:
    return Quant(scale, zero_point + 128 * (dtype == INT8))


def _checked_axis(s: Scope, o: Operation, dtype: DType) -> int:
    """Checks the types of the scale and the zero point."""
    o.expect("block_size", 0)
    if not s.refused.isdisjoint(o.inputs[1:]):
        raise Unknown
    if s.file_type(o.input(1)) != FLOAT32:
        raise ValueError(f"a scale of type {s.file_type(o.input(1))} is not supported")
    if o.input(2) and s.dtype(o.input(2)) != dtype:
        raise ValueError(f"its zero point is {s.dtype(o.input(2))}, but its values are {dtype}")
    return int(o.attrs.pop("axis", 1))


def _aligned(values: Shape, shape: Shape, axis: int) -> Shape:
    """The shape in which scales or zero points broadcast over a tensor."""
    sizes = [1] * len(shape)
    if prod(values) != 1:
        if not -len(shape) <= axis < len(shape) or values != (shape[axis],):
            raise ValueError(f"{values} scales or zero points do not fit {shape}")
        sizes[axis] = shape[axis]
    return tuple(sizes)


def _parameters(s: Scope, o: Operation, dtype: DType, shape: Shape = ()) -> list[Array]:
    """Constant scales and zero points, shaped to broadcast over a constant of this shape."""
    axis, scales = _checked_axis(s, o, dtype), s.constant(o.input(1), "scale")
    zeros = s.constant(o.input(2), "zero point") if o.input(2) else np.zeros((), dtype)
    return [values.reshape(_aligned(values.shape, shape, axis)) for values in (scales, zeros)]


def _is_fixed(s: Scope, o: Operation) -> bool:
    """Whether its scale and zero point are constants, and single numbers unless its input is one."""
    given = [s.constants.get(name) for name in o.inputs[1:] if name]
    several = o.input(0) in s.constants
    return all(value is not None and (several or prod(value.shape) == 1) for value in given)


class Aligned(Operator):
    """Its first input, shaped to broadcast along an axis of its second."""

    axis: int

    def specialise(self, node: Node, known: Known) -> list[Node]:
        values, x = map(known.shapes.__getitem__, node.inputs)
        return [node.becomes(Reshaped(_aligned(values, x, self.axis)), node.inputs[0])]


def _as_tensors(s: Scope, o: Operation, dtype: DType, x: Name) -> list[Name]:
    """The scale and the zero point as float32, to broadcast over `x`."""
    op, zero = Aligned(_checked_axis(s, o, dtype)), o.input(2) or s.new_constant(0, dtype)
    both = o.input(1), spell(s, o, "Cast", zero, to=FLOAT)
    return [s.add(o, op, s.operand(name, FLOAT32), x) for name in both]


class QuantizeLinear(OnnxOperator, reads="QuantizeLinear"):
    limits = "8-bit data and float32 scales; no blocks, except in a MatMul's weights"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        o.expect("precision", 0, FLOAT)
        o.expect("saturate", 1, 0)  # it concerns 8-bit floats alone
        code, zero = o.attrs.pop("output_dtype", 0), o.input(2)
        if zero in s.refused:
            raise Unknown
        dtype = s.numpy_type(code) if code else s.dtype(zero) if zero else UINT8
        if dtype not in (UINT8, INT8):
            raise ValueError(f"the type {dtype} is not supported")
        x = s.operand(o.input(0), FLOAT32)
        if not _is_fixed(s, o):
            scale, zero = _as_tensors(s, o, dtype, x)
            steps = spell(s, o, "Add", spell(s, o, "Round", spell(s, o, "Div", x, scale)), zero)
            low, high = map(float, stored_range(dtype))
            return cast(s, o, spell(s, o, "Clip", steps, min=low, max=high), dtype)
        if x in s.constants:
            values = s.constant(x, "input")
            s.budget.spend(repr(o.label), values.shape)
            scales, zeros = _parameters(s, o, dtype, values.shape)
            return s.new_constant(quantise(values, scales, zeros, dtype))
        scales, zeros = _parameters(s, o, dtype)
        return s.add(o, Quantise(unsigned_quant(float(scales), int(zeros), dtype)), x, dtype=dtype)


class DequantizeLinear(OnnxOperator, reads="DequantizeLinear"):
    limits = QuantizeLinear.limits

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        o.expect("output_dtype", 0, FLOAT)
        x, dtype = o.input(0), s.dtype(o.input(0))
        if x in s.refused:
            raise Unknown
        if not _is_fixed(s, o):
            s.operand(x, UINT8, INT8, INT32)
            steps = s.operand(spell(s, o, "Cast", x, to=FLOAT))
            step, origin = _as_tensors(s, o, dtype, steps)
            return spell(s, o, "Mul", spell(s, o, "Sub", steps, origin), step)
        if x in s.constants and dtype in (UINT8, INT8, INT32):
            values = s.constant(x, "input")
            return s.new_constant(QuantisedTensor(values, *_parameters(s, o, dtype, values.shape)))
        x = s.operand(x, UINT8, INT8)
        scale, zero = _parameters(s, o, dtype)
        return s.add(o, Dequantise(unsigned_quant(float(scale), int(zero), dtype)), x)


def as_tensor(s: Scope, o: Operation, name: Name) -> Name:
    """A float operand. A quantised constant gets a Dequantise node, so that it can stay 8-bit."""
    value = s.constants.get(name)
    if not isinstance(value, QuantisedTensor) or value.values.itemsize > 1:
        return s.operand(name, FLOAT32)
    if value.scales.size > 1 or value.zero_points.size > 1:
        return name
    dtype = value.values.dtype
    quant = unsigned_quant(value.scales.item(), value.zero_points.item(), dtype)
    return s.add(o, Dequantise(quant), s.operand(s.new_constant(value.values, dtype)))


def _parsed(text: str, whole: bool) -> int | float:
    # Through a float, a long integer would lose its last digits.
    return int(text) if whole and text.strip().lstrip("+-").isdigit() else float(text)


def _power_of_two(x: Array, saturate: int, round_mode: str) -> Array:
    """As float8e8m0, which holds 2**-127 to 2**127 and NaN."""
    fraction, exponent = np.frexp(x := np.abs(x))  # the fraction is from 0.5 up to 1
    up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}
    if round_mode not in up:
        raise ValueError(f"round_mode={round_mode!r} is not supported")
    rounded = np.where(np.isfinite(x) & (x > 0), np.ldexp(0.5, exponent + up[round_mode]), x)
    held = np.clip(rounded, 2.0**-127, 2.0**127)
    return np.asarray(held if saturate else np.where(held == rounded, held, np.nan))


class Cast(OnnxOperator, reads="Cast CastLike"):
    to: int = 0
    saturate: int = 1
    round_mode: str = "up"
    valued_inputs, sets_type = 1, True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        """A cast to 16 bits rounds, as the file says. What already has that type is left as it is."""
        x, source, to = o.input(0), s.file_type(o.input(0)), cls.parse(o).to
        target = s.file_type(o.input(1)) if o.input(1) else s.numpy_type(to)
        if not s.refused.isdisjoint(o.inputs):
            raise Unknown
        if source == target:
            return x
        if is_half(target):
            return widened(s, o, narrowed(s, o, x, target))
        if target not in RUN_TIME_TYPES:
            raise ValueError(f"a cast from {source} to {target} is not supported")
        if target == FLOAT32 and is_half(source):
            return s.add(o, Identity(), s.operand(x))
        if target == FLOAT32 and source in (UINT8, INT8):
            return s.add(o, Dequantise(unsigned_quant(1.0, 0, source)), s.operand(x))
        return cast(s, o, x, target)

    def on_sizes(self, c: Context, x: Array) -> Any:
        fits = c.dtype.kind == "i" and all(-(2**31) <= n < 2**31 for n in x.flat)
        return x if fits and c.dtype.itemsize >= 4 else None

    def evaluate(self, c: Context, x: Array) -> Any:
        c.check_room(x.shape)
        if x.dtype == c.dtype:
            return x
        if c.dtype.kind in TEXT:
            return x.astype(str)
        if x.dtype.kind in TEXT:
            numbers = [_parsed(text, is_whole(c.dtype)) for text in x.flat]
            x = np.array(numbers, object).reshape(x.shape)
        elif x.dtype.isbuiltin != 1:  # ml_dtypes cannot cast between all of its own types
            x = x.astype(np.int8 if is_whole(x.dtype) else np.float32)
        if c.dtype.name == "float8_e8m0fnu":
            return _power_of_two(x.astype(np.float64), self.saturate, self.round_mode)
        if c.dtype.name.startswith("float8") and self.saturate:
            x = x.astype(np.float64)
            if c.opset < 24 and c.dtype.name.endswith("fnuz"):
                x = np.where(np.isinf(x), np.nan, x)
            return np.asarray(np.clip(x, -largest(c.dtype), largest(c.dtype)))
        return x
