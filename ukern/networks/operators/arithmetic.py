"""Arithmetic, comparisons and logic, on several tensors that broadcast."""

from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np

from ...core.arrays import FLOAT32, UINT8, Array
from ...ops.qadd import qadd
from ...quant import Quant
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context, Operator
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import broadcast
from .base import Elementwise, OnnxOperator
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


FORMULAS: dict[str, Callable[..., Any]] = {
    "And": np.logical_and,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Mean": lambda *parts: total(*parts) / len(parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Or": np.logical_or,
    "Pow": power,
    "Where": np.where,
    "Xor": np.logical_xor,
}


def _applied(formula: Callable[..., Any], c: Context, *inputs: Array) -> Any:
    c.check_room(broadcast(*[x.shape for x in inputs]))
    return formula(*inputs)


class Formula(OnnxOperator, reads=" ".join(FORMULAS)):
    function: str

    @property
    def name(self) -> str:
        return self.function

    @classmethod
    def parse(cls, o: Operation) -> Self:
        return cls(o.type)

    def evaluate(self, c: Context, *inputs: Array) -> Any:
        return _applied(FORMULAS[self.function], c, *inputs)


class Mod(OnnxOperator, reads="Mod"):
    fmod: int = 0

    def evaluate(self, c: Context, a: Array, b: Array) -> Any:
        return _applied(lambda a, b: mod(a, b, self.fmod), c, a, b)


class Arithmetic(Elementwise):
    formula: ClassVar[Any]

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return s.add(o, cls(), as_tensor(s, o, o.input(0)), as_tensor(s, o, o.input(1)))

    def evaluate(self, c: Context, a: Array, b: Array) -> Any:
        return _applied(type(self).formula, c, a, b)

    def kernel(self) -> Map:
        return maps.binary(self.name.lower())


class Add(Arithmetic, reads="Add"):
    formula, commutative = np.add, True

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator:
        return QuantisedAdd(*quants)


class Sub(Arithmetic, reads="Sub"):
    formula = np.subtract


class Mul(Arithmetic, reads="Mul"):
    formula, commutative = np.multiply, True

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        return None if clamped else QuantisedMul(*quants)


class Div(Arithmetic, reads="Div"):
    formula = div


class Sum(OnnxOperator, reads="Sum"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return reduce(lambda a, b: s.add(o, Add(), a, b), [as_tensor(s, o, n) for n in o.inputs])

    def evaluate(self, c: Context, *parts: Array) -> Any:
        return _applied(total, c, *parts)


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
