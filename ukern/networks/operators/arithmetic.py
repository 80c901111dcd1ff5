"""Arithmetic on several tensors that broadcast."""

from functools import partial, reduce
from math import inf, isnan
from operator import add, mul, sub
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FLOAT32, UINT8, Array
from ...core.sizes import larger, smaller
from ...ops.qadd import qadd
from ...quant import Quant
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context, Operator
from ..scope import Operation, Scope
from ..tensors import Name
from .base import Elementwise, Function, Tabulated, spell
from .conversions import as_tensor, saturated
from .mapped import binary, common_type
from .numbers import div, mod, wide


def total(*parts: Array) -> Any:
    return reduce(np.add, map(wide, parts))


ARITHMETIC = {
    "Add": Function(np.add, "add"),
    "Div": Function(div, "div"),
    "Max": Function(lambda *parts: reduce(np.maximum, parts), "max"),
    "Mean": Function(lambda *parts: total(*parts) / len(parts), "add"),
    "Min": Function(lambda *parts: reduce(np.minimum, parts), "min"),
    "Mul": Function(np.multiply, "mul"),
    "Sub": Function(np.subtract, "sub"),
    "Sum": Function(total, "add"),
}


ON_SIZES = {"Add": add, "Sum": add, "Sub": sub, "Mul": mul, "Min": smaller, "Max": larger}


class Arithmetic(Tabulated, Elementwise, reads="Sub Div Sum Mean Min Max"):
    """As a node it is float32. The other types have nodes of other names, which no pattern takes."""

    rows = ARITHMETIC

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        dtype, kernel = common_type(s, o.inputs), str(cls.rows[o.type].kernel)
        if dtype != FLOAT32:
            y = reduce(partial(binary, s, o, kernel), o.inputs)
        elif kernel in ("min", "max") and (clamp := _as_clip(s, o)):
            return clamp
        else:
            op = Add() if kernel == "add" else cls(o.type)
            y = reduce(partial(s.add, o, op), [as_tensor(s, o, name) for name in o.inputs])
        if o.type == "Mean":
            return spell(s, o, "Div", y, s.new_constant(len(o.inputs), dtype))
        return y

    def on_sizes(self, c: Context, *inputs: Array) -> Any:
        if self.function == "Mean":
            return None
        if self.function != "Div":
            return reduce(np.frompyfunc(ON_SIZES[self.function], 2, 1), inputs)
        a, b = (x.astype(object) for x in inputs)
        return a // b if all(n >= 0 for n in a.flat) and all(n > 0 for n in b.flat) else None

    def kernel(self) -> Map:
        return maps.binary(str(self.rows[self.function].kernel))


def _as_clip(s: Scope, o: Operation) -> Name | None:
    """A Min or a Max with one number, in the form that layers can fuse."""
    for x, name in (o.inputs, o.inputs[::-1]) if len(o.inputs) == 2 else ():
        scalar = name in s.constants and not s.constants[name].shape
        if scalar and not isnan(value := s.number(name, "bound", 0)):
            bounds = (value, inf) if o.type == "Max" else (-inf, value)
            return spell(s, o, "Clip", x, *[s.new_constant(end, FLOAT32) for end in bounds])
    return None


class Mod(Tabulated, reads="Mod"):
    rows: ClassVar = {"Mod": Function(mod, "mod", {"fmod": 0})}

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return binary(s, o, "rem" if cls.parse(o).parameters[0] else "mod", *o.inputs)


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
