"""Pow and PRelu: the functions of two tensors that are not arithmetic."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, FLOAT64, INT64, Array
from ...steps import maps
from ...steps.elementwise import Map
from ..scope import Operation, Scope
from ..tensors import Name
from .base import Elementwise, Function, Tabulated
from .conversions import as_tensor
from .mapped import binary, cast
from .numbers import is_whole
from .unary import leaky


def power(x: Array, y: Array) -> Any:
    real = np.power(x.astype(np.float64), y.astype(np.float64))
    if not (is_whole(x.dtype) and is_whole(y.dtype)):
        return real
    # A float64 is too short for large powers, and NumPy's integers refuse negative exponents.
    exact = np.power(x.astype(np.int64), np.maximum(y.astype(np.int64), 0))
    return np.where(y < 0, np.where(x == 0, 0, real).astype(np.int64), exact)


FUNCTIONS = {"Pow": Function(power, "pow"), "PRelu": Function(leaky, "prelu")}


class Bivariate(Tabulated, Elementwise, reads=" ".join(FUNCTIONS)):
    rows = FUNCTIONS

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, y = o.input(0), o.input(1)
        if o.type == "Pow" and (dtype := s.dtype(x)) != FLOAT32:
            inner = INT64 if is_whole(dtype) and is_whole(s.dtype(y)) else FLOAT64
            operands = (cast(s, o, name, inner) for name in (x, y))
            return cast(s, o, binary(s, o, "pow", *operands), dtype)
        if s.dtype(y) != FLOAT32:  # an exponent has a type of its own
            held = s.constants.get(y)
            y = cast(s, o, y, FLOAT32) if held is None else s.new_constant(held, FLOAT32)
        return s.add(o, cls(o.type), as_tensor(s, o, x), as_tensor(s, o, y))

    def kernel(self) -> Map:
        return maps.bivariate(str(self.rows[self.function].kernel))
