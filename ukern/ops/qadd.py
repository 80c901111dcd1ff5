"""ukern.qadd"""

from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import INT8, UINT8, Array, as_quantised
from ..core.views import DType, View
from ..quant import Clamp, Quant, check_clamp, check_quant, stored_clamp
from ..steps.elementwise import Map, elementwise


def qadd(
    a: Any,
    b: Any,
    a_quant: Quant,
    b_quant: Quant,
    out_quant: Quant,
    *,
    clamp: tuple[int, int] | None = None,
    out: Any = None,
    threads: int | None = None,
) -> Array:
    """The sum of two uint8 or two int8 arrays, broadcast, in the quantisation `out_quant`.

    The result is within 0.6 of the real sum, clamped to `clamp` (in stored values).
    """
    if not type(a_quant) is type(b_quant) is type(out_quant) is Quant:
        for name, quant in ("a_quant", a_quant), ("b_quant", b_quant), ("out_quant", out_quant):
            check_quant(quant, name)
    inputs = as_quantised(a, "a", b), as_quantised(b, "b", a)
    options = a_quant, b_quant, out_quant, check_clamp(clamp)
    result: Array = call(_compile, options, inputs, out, threads)
    return result


def add_strategy(a_scale: float, b_scale: float, out_scale: float) -> str:
    """The cheapest arithmetic that keeps the error bound; see templates/qadd.c.j2."""
    a_ratio, b_ratio = a_scale / out_scale, b_scale / out_scale
    if a_ratio + b_ratio <= 3:
        return "fixed"
    return "single" if max(a_ratio, b_ratio) <= 512 else "double"


def add_map(dtype: DType, a: Quant, b: Quant, out: Quant, clamp: Clamp = None) -> Map:
    low, high = stored_clamp(clamp, dtype)
    scales = a.scale, b.scale, out.scale
    params = {
        "a_scale": scales[0], "b_scale": scales[1], "out_scale": scales[2],
        "a_zero": a.zero_point, "b_zero": b.zero_point, "out_zero": out.zero_point,
        "low": low, "high": high,
    }  # fmt: skip
    return Map("qadd", "u8" if dtype == UINT8 else "s8", add_strategy(*scales), params)


def _compile(
    builder: CallBuilder,
    a_quant: Quant,
    b_quant: Quant,
    out_quant: Quant,
    clamp: Clamp,
    a: View,
    b: View,
) -> None:
    if a.dtype not in (UINT8, INT8) or b.dtype != a.dtype:
        raise TypeError(f"a and b must both be uint8 or both int8, not {a.dtype} and {b.dtype}")
    for name, quant in ("a_quant", a_quant), ("b_quant", b_quant), ("out_quant", out_quant):
        quant.check(name, a.dtype)
    try:
        shape = a.shape if a.shape == b.shape else np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise ValueError(
            f"a and b must broadcast, but have shapes {a.shape} and {b.shape}"
        ) from None
    builder.elementwise = True
    operation = add_map(a.dtype, a_quant, b_quant, out_quant, clamp)
    elementwise(builder, operation, builder.output(shape, a.dtype), a, b)
