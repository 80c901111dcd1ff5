"""Functions of one tensor. Most are a row of one table."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from math import erf, erfc, inf, isnan, pi, sqrt
from typing import Any, Self

import numpy as np

from ...core.arrays import FLOAT32, INT8, UINT8, Array
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context
from ..scope import Operation, Scope
from ..tensors import BYTES, INTEGERS, Name
from .base import Elementwise, Function, OnnxOperator, Tabulated, spell
from .integers import absolute, clamped, negative, sign
from .numbers import is_whole, largest, wide


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Any:
    """float32 is not widened, so that a table rounds as the file's own arithmetic does."""
    return np.clip((x if x.dtype == FLOAT32 else wide(x)) * alpha + beta, 0, 1)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-wide(x)))


def _in_doubles(formula: Callable[[Array], Any], kernel: str) -> Function:
    return Function(lambda x: formula(x.astype(np.float64)), kernel)


def _softplus(x: Array) -> Any:
    return np.logaddexp(wide(x), 0)


def _elu(x: Array, alpha: float, gamma: float = 1, divisor: float = 1) -> Any:
    return gamma * np.where(x < 0, alpha * np.expm1(wide(x) / divisor), wide(x))


def _elu_kernel(alpha: float, gamma: float = 1) -> Map:
    return maps.activation("elu", alpha * gamma, gamma)


def leaky(x: Array, slope: Any) -> Any:
    return np.where(x < 0, x * slope, x)


def _shrink(x: Array, lambd: float, bias: float) -> Any:
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def _softsign(x: Array) -> Any:
    return np.where(np.isinf(x), np.sign(x), x / (1 + abs(x)))


def _gated(x: Array, gate: Array) -> Any:
    """x · gate, with the limit of 0 at -inf."""
    return np.where(gate == 0, 0, x * gate)


def _gelu(x: Array) -> Any:
    return _gated(x, np.vectorize(erfc, "d")(wide(x) / -sqrt(2)) / 2)


def _gelu_tanh(x: Array) -> Any:
    return _gated(x, _sigmoid(sqrt(8 / pi) * (wide(x) + 0.044715 * wide(x) ** 3)))


SELU = {"alpha": 1.67326319217681884765625, "gamma": 1.05070102214813232421875}
FUNCTIONS = {
    "Abs": Function(np.abs, "abs"),
    "Acos": _in_doubles(np.arccos, "acos"),
    "Acosh": _in_doubles(np.arccosh, "acosh"),
    "Asin": _in_doubles(np.arcsin, "asin"),
    "Asinh": _in_doubles(np.arcsinh, "asinh"),
    "Atan": _in_doubles(np.arctan, "atan"),
    "Atanh": _in_doubles(np.arctanh, "atanh"),
    "Ceil": Function(np.ceil, "ceil"),
    "Celu": Function(lambda x, alpha: _elu(x, alpha, 1, alpha), "celu", {"alpha": 1.0}),
    "Cos": _in_doubles(np.cos, "cos"),
    "Cosh": _in_doubles(np.cosh, "cosh"),
    "Elu": Function(_elu, _elu_kernel, {"alpha": 1.0}),
    "Erf": _in_doubles(np.vectorize(erf, "d"), "erf"),
    "Exp": _in_doubles(np.exp, "exp"),
    "Expm1": _in_doubles(np.expm1, "expm1"),
    "Floor": Function(np.floor, "floor"),
    "HardSigmoid": Function(_hard_sigmoid, maps.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": Function(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5), "hardswish"),
    "LeakyRelu": Function(leaky, "leakyrelu", {"alpha": float(np.float32(0.01))}),
    "Log": _in_doubles(np.log, "log"),
    "Log1p": _in_doubles(np.log1p, "log1p"),
    "Mish": Function(lambda x: _gated(x, np.tanh(_softplus(x))), "mish"),
    "Neg": Function(np.negative, "neg"),
    "Reciprocal": Function(np.reciprocal, "reciprocal"),
    "Round": Function(np.rint, "round"),
    "Selu": Function(_elu, _elu_kernel, SELU),
    "Shrink": Function(_shrink, "shrink", {"lambd": 0.5, "bias": 0.0}),
    "Sigmoid": Function(_sigmoid, "sigmoid"),
    "Sign": Function(np.sign, "sign"),
    "Sin": _in_doubles(np.sin, "sin"),
    "Sinh": _in_doubles(np.sinh, "sinh"),
    "Softplus": Function(_softplus, "softplus"),
    "Softsign": _in_doubles(_softsign, "softsign"),
    "Sqrt": Function(np.sqrt, "sqrt"),
    "Tan": _in_doubles(np.tan, "tan"),
    "Tanh": _in_doubles(np.tanh, "tanh"),
    "ThresholdedRelu": Function(
        lambda x, alpha: np.where(x > alpha, x, 0), "thresholdedrelu", {"alpha": 1.0}
    ),
}
# These are not ONNX's names: a pattern or a reader makes them.
DERIVED = {
    "Cube": _in_doubles(lambda x: x**3, "cube"),
    "Erfc": _in_doubles(np.vectorize(erfc, "d"), "erfc"),
    "GeluErf": Function(_gelu, "gelu"),
    "GeluTanh": Function(_gelu_tanh, "gelutanh"),
    "Root": Function(lambda x: np.where(x == -inf, inf, np.sqrt(x + 0)), "root"),
    "Silu": Function(lambda x: _gated(x, _sigmoid(x)), "silu"),
    "Square": Function(np.square, "square"),
    "Swish": Function(lambda x, alpha: _gated(x, _sigmoid(x * alpha)), "swish"),
}
ON_INTEGERS = {"Abs": absolute, "Neg": negative, "Sign": sign}


class Unary(Tabulated, Elementwise, reads=" ".join(FUNCTIONS)):
    rows = FUNCTIONS | DERIVED

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name | list[Name]:
        if o.type in ON_INTEGERS and s.dtype(o.input(0)) in INTEGERS:
            return ON_INTEGERS[o.type](s, o, o.input(0))
        return super().read(s, o)

    def kernel(self) -> Map:
        make = self.rows[self.function].kernel
        if isinstance(make, str):
            return maps.activation(make, *self.parameters)
        return make(*self.parameters)


class Erfc(Unary, reads="Erfc"):
    """Not in the standard, but tf2onnx leaves it in Keras's GELU."""

    checked_by_onnx = False


class Gelu(Unary, reads="Gelu"):
    @classmethod
    def runs(cls, type: str) -> bool:
        return True

    @classmethod
    def parse(cls, o: Operation) -> Self:
        form = o.attrs.pop("approximate", "none")
        if form not in ("none", "tanh"):
            raise ValueError(f"approximate must be 'none' or 'tanh', not {form!r}")
        return cls("GeluTanh" if form == "tanh" else "GeluErf")


MICROSOFT_GELUS = {"Gelu": "none", "BiasGelu": "none", "FastGelu": "tanh"}


class MicrosoftGelu(OnnxOperator, reads=" ".join(f"com.microsoft.{n}" for n in MICROSOFT_GELUS)):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x = spell(s, o, "Add", *o.inputs) if o.input(1) else o.input(0)
        return spell(s, o, "Gelu", x, approximate=MICROSOFT_GELUS[o.type.rpartition(".")[2]])


class Swish(OnnxOperator, reads="Swish com.microsoft.QuickGelu"):
    """Spelled out, so that passes/swish.py finds it in one form."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x = scaled = o.input(0)
        if (alpha := o.attrs.pop("alpha", 1 if o.type == "Swish" else 1.702)) != 1:
            scaled = spell(s, o, "Mul", x, s.new_constant(alpha, s.dtype(x)))
        return spell(s, o, "Mul", x, spell(s, o, "Sigmoid", scaled))


class Lookup(Elementwise):
    """Any function from one byte to another."""

    table: Array

    def evaluate(self, c: Context, x: Array) -> Any:
        return self.table[x]

    def kernel(self) -> Map:
        return maps.lookup(self.table)


def clamping_table(low: float, high: float) -> Lookup:
    return Lookup(np.clip(BYTES.astype(float), low, high).astype(UINT8))


def _read_clamp(s: Scope, o: Operation, low: float, high: float) -> Name:
    x, dtype = s.operand(o.input(0)), s.dtype(o.input(0))
    if dtype == FLOAT32:
        return s.add(o, Clip(low=low, high=high), x)
    if dtype not in (UINT8, INT8):
        bounds = (s.new_constant(end, dtype) if abs(end) < inf else "" for end in (low, high))
        return clamped(s, o, x, *bounds)
    up = 128 * (dtype == INT8)
    return s.add(o, clamping_table(low + up, high + up), x, dtype=dtype)


class Clip(Elementwise, reads="Clip"):
    """Where the bounds cross, the upper one wins. Without one, that is the largest finite value."""

    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    later_inputs = "min", "max"

    @property
    def bounds(self) -> tuple[float, float]:
        assert self.low is not None and self.high is not None, "`read` has set them"
        return self.low, self.high

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, dtype = o.input(0), s.dtype(o.input(0))
        most = inf if is_whole(dtype) else largest(dtype)
        if any(name not in s.constants for name in filter(None, o.inputs[1:])):
            ends = (s.new_constant(end, dtype) if most < inf else "" for end in (-most, most))
            return clamped(s, o, x, *[o.input(at) or end for at, end in enumerate(ends, 1)])
        low, high = s.number(o.input(1), "min", -most), s.number(o.input(2), "max", most)
        if isnan(low) or isnan(high):
            raise ValueError("a bound of NaN is not supported")
        return _read_clamp(s, o, min(low, high), high)

    def evaluate(self, c: Context, x: Array, low: Any = None, high: Any = None) -> Any:
        if self.low is not None:
            return np.clip(x, *self.bounds)
        if not is_whole(x.dtype):
            most = largest(FLOAT32 if c.opset < 11 else x.dtype)
            x, low, high = wide(x), -most if low is None else low, most if high is None else high
        for bound, apply in (low, np.maximum), (high, np.minimum):
            if bound is not None:
                x = apply(x, np.asarray(bound, x.dtype).reshape(()))
        return x

    def kernel(self) -> Map:
        return maps.clamp(*self.bounds)


class Relu(OnnxOperator, reads="Relu"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return _read_clamp(s, o, 0.0, inf)

    def evaluate(self, c: Context, x: Array) -> Any:
        return np.maximum(x, np.zeros((), x.dtype))
