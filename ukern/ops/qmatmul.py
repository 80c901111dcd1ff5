"""ukern.qmatmul"""

from functools import partial
from typing import Any

from ..calls import CallBuilder, call
from ..core.arrays import INT8, UINT8, Array, as_int32
from ..core.program import Bound
from ..core.views import View
from ..quant import Clamp, FixedPoint, Quant, check_clamp, largest_sum
from ..repeats import repeatable
from ..steps.epilogue import Epilogue, Requantisation, clamping
from ..steps.products import multiply
from .operands import Packings, Side, operand, result, result_shape
from .quants import GivenQuants, as_input_quant, check_out_quant, checked_quant, quantised_type


@repeatable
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
    if not type(a_quant) is type(b_quant) is int:
        a_quant, b_quant = as_input_quant(a_quant, "a_quant"), as_input_quant(b_quant, "b_quant")
    check_out_quant(out_quant)
    inputs = (a, b) if bias is None else (a, b, as_int32(bias, "bias"))
    options = (a_packing, b_packing), (a_quant, b_quant, out_quant), check_clamp(clamp)
    product: Array = call(_compile, options, inputs, out, threads)
    return product


def _overflow(largest: int, bias: Array) -> str:
    return (
        f"bias reaches {max(int(bias.max()), -int(bias.min()))}, and the sums may reach {largest}, "
        "which together pass int32: use a smaller bias, or a Quant, for which the addition is exact"
    )


def _compile(
    builder: CallBuilder, packings: Packings, quants: GivenQuants, clamp: Clamp, *views: View
) -> None:
    (a, b), bias = map(Side, views, packings), views[2] if views[2:] else None
    a_given, b_given, out_quant = quants
    for name, side in ("a", a), ("b", b):
        if side.dtype not in (UINT8, INT8):
            advice = ": use matmul for floats" * (side.dtype.kind == "f")
            raise TypeError(f"{name} must be uint8 or int8, not {side.dtype}{advice}")
    result_shape(a.shape, b.shape)
    a_quant = checked_quant(a_given, "a_quant", a.dtype, (1, *a.shape)[-2], "row of a")
    columns = b.shape[-1] if len(b.shape) > 1 else 1
    b_quant = checked_quant(b_given, "b_quant", b.dtype, columns, "column of b")

    dtype = quantised_type(quants, (builder.given_out or a).dtype)

    largest = largest_sum(a.shape[-1], a.dtype, a_quant, b.dtype, b_quant)
    if bias and not any(isinstance(quant, Quant) for quant in quants):
        builder.bound = Bound(2, 2**31 - largest, partial(_overflow, largest))
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    epilogue = Epilogue(bias, None, clamping(clamp), Requantisation(out_quant))
    multiply(builder, a.operand(False, a_quant), b.operand(True, b_quant), out, epilogue)
