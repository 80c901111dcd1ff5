"""ukern.qmatmul"""

from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import FLOAT32, INT8, INT32, UINT8, Array, as_int32
from ..core.views import DType, Shape, View
from ..quant import Clamp, FixedPoint, Quant, check_clamp, largest_sum, stored_range
from ..steps.products.factors import Epilogue
from ..steps.products.job import multiply
from .operands import Side, operand, result, result_shape
from .pack import Packing


def qmatmul(
    a: Any,
    b: Any,
    a_quant: Quant | int = 0,
    b_quant: Quant | int = 0,
    out_quant: Quant | FixedPoint | None = None,
    *,
    bias: Any = None,
    clamp: tuple[float, float] | None = None,
    out: Any = None,
    threads: int | None = None,
) -> Array:
    """The product of uint8 or int8 matrices, with exact sums and an int32 `bias`.

    Each input quant is a bare zero point, or a Quant with one scale or one per row of `a` or column
    of `b`. With `out_quant` the result has the type of `out`, or else of `a`. Without it, bare zero
    points give the sum as int32, and a Quant gives the real value as float32.
    """
    (a, a_packing), (b, b_packing) = operand(a, "a", True), operand(b, "b", True)
    if not (type(a_quant) is type(b_quant) is Quant or type(a_quant) is type(b_quant) is int):
        a_quant, b_quant = _input_quant(a_quant, "a_quant"), _input_quant(b_quant, "b_quant")
    if out_quant is not None and not isinstance(out_quant, Quant | FixedPoint):
        raise TypeError(f"out_quant must be a Quant or FixedPoint, not {type(out_quant).__name__}")
    inputs: tuple[Array, ...] = (a, b)
    largest_bias = 0
    if bias is not None:
        inputs += (as_int32(bias, "bias"),)
        if not any(isinstance(quant, Quant) for quant in (a_quant, b_quant, out_quant)):
            largest_bias = _risky_magnitude(inputs[2], (a_packing or a).shape[-1:])
    options = a_packing, b_packing, a_quant, b_quant, out_quant, check_clamp(clamp), largest_bias
    product: Array = call(_compile, options, inputs, out, threads)
    return product


def _input_quant(quant: Any, name: str) -> Quant | int:
    if isinstance(quant, Quant):
        return quant
    if isinstance(quant, bool) or not hasattr(quant, "__index__") or np.ndim(quant):
        raise TypeError(f"{name} must be a Quant or an integer zero point, not {quant!r}")
    try:
        return int(quant.__index__())
    except TypeError:
        raise TypeError(f"{name} must be a Quant or an integer zero point, not {quant!r}") from None


def _risky_magnitude(bias: Array, depth: Shape) -> int:
    """The largest magnitude in a bias; 0 if no sum can overflow with it, so that calls share a program."""
    largest = max(int(bias.max()), -int(bias.min()) - 1) if bias.size else 0
    return largest if largest + 255**2 * sum(depth) >= 2**31 else 0


def _checked(quant: Quant | int, name: str, dtype: DType, channels: int, per: str) -> Quant:
    if not isinstance(quant, Quant):
        low, high = stored_range(dtype)
        if not low <= quant <= high:
            raise ValueError(f"{name} is the zero point {quant}, outside {dtype}'s {low}..{high}")
        return Quant(1, quant)
    quant.check(name, dtype, channels, per)
    return quant


def _compile(
    builder: CallBuilder,
    a_packing: Packing | None,
    b_packing: Packing | None,
    a_given: Quant | int,
    b_given: Quant | int,
    out_quant: Quant | FixedPoint | None,
    clamp: Clamp,
    largest_bias: int,
    a_view: View,
    b_view: View,
    bias: View | None = None,
) -> None:
    a, b = Side(a_view, a_packing), Side(b_view, b_packing)
    for name, side in ("a", a), ("b", b):
        if side.dtype not in (UINT8, INT8):
            advice = ": use matmul for floats" * (side.dtype.kind == "f")
            raise TypeError(f"{name} must be uint8 or int8, not {side.dtype}{advice}")
    result_shape(a.shape, b.shape)
    a_quant = _checked(a_given, "a_quant", a.dtype, (1, *a.shape)[-2], "row of a")
    columns = b.shape[-1] if len(b.shape) > 1 else 1
    b_quant = _checked(b_given, "b_quant", b.dtype, columns, "column of b")

    scaled = isinstance(a_given, Quant) or isinstance(b_given, Quant)
    dtype = FLOAT32 if scaled else INT32
    if out_quant:
        if scaled and isinstance(out_quant, FixedPoint):
            raise TypeError(
                "a FixedPoint out_quant ignores scales: pass bare zero points as a_quant and b_quant"
            )
        dtype = builder.given_out.dtype if builder.given_out else a.dtype
        if dtype not in (UINT8, INT8):
            raise TypeError(f"out must be uint8 or int8 when out_quant is given, not {dtype}")
        checked = out_quant.zero_point if isinstance(out_quant, FixedPoint) else out_quant
        _checked(checked, "out_quant", dtype, 1, "")

    largest = largest_sum(a.shape[-1], a.dtype, a_quant, b.dtype, b_quant)
    if largest + largest_bias >= 2**31:
        raise ValueError(
            f"bias reaches {largest_bias}, and the sums may reach {largest}, which together pass "
            "int32: use a smaller bias, or a Quant, for which the addition is exact"
        )
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    epilogue = Epilogue(bias, clamp=clamp, out_quant=out_quant)
    multiply(builder, a.factor(False, a_quant), b.factor(True, b_quant), out, epilogue)
