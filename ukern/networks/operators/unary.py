"""Functions of one tensor. Most are a row of one table."""

from dataclasses import KW_ONLY
from math import erfc, inf, isnan, pi, sqrt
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


def _gated(x: Array, gate: Array) -> Any:
    """x · gate, with the limit of 0 at -inf."""
    return np.where(gate == 0, 0, x * gate)


def _gelu(x: Array) -> Any:
    return _gated(x, np.vectorize(erfc, "d")(wide(x) / -sqrt(2)) / 2)


def _gelu_tanh(x: Array) -> Any:
    return _gated(x, _sigmoid(sqrt(8 / pi) * (wide(x) + 0.044715 * wide(x) ** 3)))


FUNCTIONS = {
    "Abs": Function(np.abs),
    "Ceil": Function(np.ceil),
    "Cos": Function(lambda x: np.cos(wide(x))),
    "Exp": Function(lambda x: np.exp(wide(x))),
    "Floor": Function(np.floor),
    "HardSigmoid": Function(_hard_sigmoid, maps.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": Function(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5), "hardswish"),
    "Log": Function(lambda x: np.log(wide(x))),
    "Neg": Function(np.negative),
    "Reciprocal": Function(np.reciprocal),
    "Round": Function(np.rint),
    "Sigmoid": Function(_sigmoid, "sigmoid"),
    "Sign": Function(np.sign),
    "Sin": Function(lambda x: np.sin(wide(x))),
    "Sqrt": Function(np.sqrt),
    "Tanh": Function(lambda x: np.tanh(wide(x)), "tanh"),
}
# These are not ONNX's names: a pattern or a reader makes them.
DERIVED = {
    "GeluErf": Function(_gelu, "gelu"),
    "GeluTanh": Function(_gelu_tanh, "gelutanh"),
    "Silu": Function(lambda x: _gated(x, _sigmoid(x)), "silu"),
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
        return maps.activation(make) if isinstance(make, str) else make(*self.parameters)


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


class Swish(OnnxOperator, reads="Swish"):
    """Spelled out, so that passes/swish.py finds SiLU in one form."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x = scaled = o.input(0)
        if (alpha := o.attrs.pop("alpha", 1)) != 1:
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
