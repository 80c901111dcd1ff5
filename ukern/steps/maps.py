"""The elementwise operations, as Maps. The templates of their families state the arithmetic."""

from math import inf
from typing import Any

import numpy as np

from .._native import ffi, lib
from ..core.arrays import UINT8
from ..core.views import DType
from ..quant import Clamp, Quant, stored_clamp
from .elementwise import LOOKUP, Map

QADD_STRATEGIES = {getattr(lib, f"UK_QADD_{s.upper()}"): s for s in ("fixed", "split", "double")}


def binary(operation: str, clamp: Clamp = None) -> Map:
    """float32 "add", "sub", "mul" or "div"."""
    low, high = clamp or (-inf, inf)
    return Map("arithmetic", "f32", operation, {"low": low, "high": high})


def clamp(low: float, high: float) -> Map:
    return Map("activation", "f32", "clamp", {"low": low, "high": high})


def activation(strategy: str, *parameters: float) -> Map:
    """With the numbers that templates/activation.c.j2 says it takes."""
    fields = ("slope",) if strategy in ("leakyrelu", "swish") else ("a_scale", "b_scale")
    return Map("activation", "f32", strategy, dict(zip(fields, parameters, strict=False)))


def bivariate(function: str) -> Map:
    """float32 "pow" or "prelu"."""
    return Map("bivariate", "f32", function, {})


def hard_sigmoid(alpha: float, beta: float) -> Map:
    params = {"a_scale": alpha, "b_scale": beta, "low": 0, "high": 1}
    return Map("activation", "f32", "hardsigmoid", params)


def convert(source: DType, target: DType) -> Map:
    """Between two different float types. Only float32 becomes bfloat16."""
    type, strategy = (f"{'b' * (t.kind != 'f')}f{8 * t.itemsize}" for t in (source, target))
    return Map("convert", type, strategy, {})


def _quantised(dtype: DType, clamp: Clamp = None, **quants: Quant) -> dict[str, Any]:
    params: dict[str, Any] = {}
    params["low"], params["high"] = stored_clamp(clamp, dtype)
    for name, quant in quants.items():
        params[f"{name}_scale"], params[f"{name}_zero"] = quant.scale, quant.zero_point
    return params


def quantise(quant: Quant, dtype: DType) -> Map:
    """From float32 to `dtype`, which is uint8 or int8."""
    return Map("quantise", "f32", "x8", _quantised(dtype, out=quant))


def dequantise(quant: Quant, dtype: DType) -> Map:
    """From `dtype`, which is uint8 or int8, to float32."""
    return Map("quantise", "x8", "f32", _quantised(dtype, a=quant))


def lookup(table: Any) -> Map:
    """From a byte, read as uint8, to that entry of 256 bytes or 8-bit integers."""
    entries = table if isinstance(table, bytes) else np.asarray(table).tobytes()
    if len(entries) != 256:
        raise ValueError(f"table must hold 256 bytes, not {len(entries)}")
    return LOOKUP._replace(params={"table": entries})


def qadd(
    dtype: DType, a: Quant, b: Quant, out: Quant, clamp: Clamp = None, keeps_ties: bool = False
) -> Map:
    """Takes the cheapest arithmetic that keeps the error bound and agrees with float32.

    A model's file prescribes float32's own rounding. With `keeps_ties`, that blurs no exact tie.
    """
    params = _quantised(dtype, clamp, a=a, b=b, out=out)
    if keeps_ties:
        lib.uk_qadd_keep_ties(restated := ffi.new("uk_map_params *", params))
        params |= {name: getattr(restated, name) for name in ("a_scale", "b_scale", "out_scale")}
    strategy = QADD_STRATEGIES[lib.uk_qadd_strategy([params], dtype != UINT8)]
    return Map("qadd", "u8" if dtype == UINT8 else "s8", strategy, params)


def qmul(dtype: DType, a: Quant, b: Quant, out: Quant) -> Map:
    return Map("qmul", "x8", "", _quantised(dtype, a=a, b=b, out=out))
