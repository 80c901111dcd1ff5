"""Cast. On data it only widens 8 bits to float32."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..nodes import Context
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator
from .numbers import TEXT, is_whole, largest
from .quantisation import Dequantise, unsigned_quant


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
    valued_inputs = 1

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, source, to = o.input(0), s.dtype(o.input(0)), cls.parse(o).to
        target = s.dtype(o.input(1)) if o.input(1) else s.numpy_type(to)
        if source == target or x in s.refused:
            return s.operand(x)
        if target != FLOAT32:
            raise ValueError(f"a cast from {source} to {target} is not supported")
        return s.add(o, Dequantise(unsigned_quant(1.0, 0, source)), s.operand(x))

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
