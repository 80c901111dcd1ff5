"""Clip and Relu."""

from dataclasses import KW_ONLY
from math import inf, isnan
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, INT8, Array
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context
from ..scope import Operation, Scope
from ..tensors import Name
from .base import Elementwise, OnnxOperator
from .lookup import clamping_table
from .numbers import is_whole, largest, wide


def _read_clamp(s: Scope, o: Operation, low: float, high: float) -> Name:
    x, dtype = s.operand(o.input(0)), s.dtype(o.input(0))
    if dtype == FLOAT32:
        return s.add(o, Clip(low=low, high=high), x)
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
        most = largest(FLOAT32)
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
