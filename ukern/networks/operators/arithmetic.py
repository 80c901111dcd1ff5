"""Arithmetic, comparisons and logic, on several tensors that broadcast."""

from functools import reduce
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, UINT8, Array
from ...ops.qadd import qadd
from ...quant import Quant
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context, Operator
from ..scope import Operation, Scope
from ..tensors import Name
from .base import Elementwise, Function, Tabulated
from .conversions import as_tensor, saturated
from .numbers import div, is_whole, mod, wide


def power(x: Array, y: Array) -> Any:
    real = np.power(x.astype(np.float64), y.astype(np.float64))
    if not (is_whole(x.dtype) and is_whole(y.dtype)):
        return real
    # A float64 is too short for large powers, and NumPy's integers refuse negative exponents.
    exact = np.power(x.astype(np.int64), np.maximum(y.astype(np.int64), 0))
    return np.where(y < 0, real.astype(np.int64), exact)


def total(*parts: Array) -> Any:
    return reduce(np.add, map(wide, parts))


FORMULAS = {
    "And": Function(np.logical_and),
    "Equal": Function(np.equal),
    "Greater": Function(np.greater),
    "GreaterOrEqual": Function(np.greater_equal),
    "Less": Function(np.less),
    "LessOrEqual": Function(np.less_equal),
    "Max": Function(lambda *parts: reduce(np.maximum, parts)),
    "Mean": Function(lambda *parts: total(*parts) / len(parts)),
    "Min": Function(lambda *parts: reduce(np.minimum, parts)),
    "Mod": Function(mod, "", {"fmod": 0}),
    "Or": Function(np.logical_or),
    "Pow": Function(power),
    "Where": Function(np.where),
    "Xor": Function(np.logical_xor),
}
# These run on data too.
ARITHMETIC = {
    "Add": Function(np.add, "add"),
    "Div": Function(div, "div"),
    "Mul": Function(np.multiply, "mul"),
    "Sub": Function(np.subtract, "sub"),
    "Sum": Function(total, "add"),
}


class Formula(Tabulated, reads=" ".join(FORMULAS)):
    rows = FORMULAS


class Arithmetic(Tabulated, Elementwise, reads="Sub Div Sum"):
    rows = ARITHMETIC

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op = Add() if o.type == "Sum" else cls(o.type)
        return reduce(lambda a, b: s.add(o, op, a, b), [as_tensor(s, o, n) for n in o.inputs])

    def kernel(self) -> Map:
        return maps.binary(str(self.rows[self.function].kernel))


class Add(Arithmetic, reads="Add"):
    function: str = "Add"
    commutative = True

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator:
        return QuantisedAdd(*quants)


class Mul(Arithmetic, reads="Mul"):
    function: str = "Mul"
    commutative = True

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        return None if clamped else QuantisedMul(*quants)


class QuantisedAdd(Elementwise):
    a: Quant
    b: Quant
    out: Quant

    def evaluate(self, c: Context, a: Array, b: Array) -> Any:
        return qadd(a, b, self.a, self.b, self.out, threads=1)

    def kernel(self) -> Map:
        return maps.qadd(UINT8, self.a, self.b, self.out)


class QuantisedMul(Elementwise):
    a: Quant
    b: Quant
    out: Quant

    def evaluate(self, c: Context, a: Array, b: Array) -> Any:
        product = (a.astype(FLOAT32) - self.a.zero_point) * (b.astype(FLOAT32) - self.b.zero_point)
        ratio = min(self.a.scale * self.b.scale / self.out.scale, 256)
        return saturated(product * np.float32(ratio), self.out.zero_point)  # as in qmul.c.j2

    def kernel(self) -> Map:
        return maps.qmul(UINT8, self.a, self.b, self.out)
