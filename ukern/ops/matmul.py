"""ukern.matmul"""

from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import FLOAT16, FLOAT32, FLOAT64, Array, as_array, native
from ..core.views import View
from ..quant import Clamp, check_clamp
from ..repeats import repeatable
from ..steps.epilogue import Epilogue, clamping
from ..steps.products import multiply
from .operands import Packings, Side, operand, result

FLOATS = (FLOAT16, FLOAT32, FLOAT64)


@repeatable
def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    clamp: tuple[float, float] | None = None,
    out: Any = None,
    threads: int | None = None,
) -> Array:
    """clamp(a @ b + bias) for float16, float32 and float64, with np.matmul's shapes and result type.

    Either operand may be packed. `bias` broadcasts to the result. float16 is summed in float32,
    and a float32 `out` receives those sums.
    """
    (a, a_packing), (b, b_packing) = operand(a, "a"), operand(b, "b")
    inputs = (a, b) if bias is None else (a, b, _as_bias(bias))
    options = (a_packing, b_packing), check_clamp(clamp)
    product: Array = call(_compile, options, inputs, out, threads)
    return product


def _as_bias(bias: Any) -> Array:
    array = as_array(bias, "bias")
    spelled_out = isinstance(bias, int | list | tuple) and array.dtype.kind == "i"
    return array.astype(FLOAT64) if spelled_out else array


def _compile(builder: CallBuilder, packings: Packings, clamp: Clamp, *views: View) -> None:
    (a, b), bias = map(Side, views, packings), views[2] if views[2:] else None
    for name, side in ("a", a), ("b", b), ("bias", bias and Side(bias, None)):
        if side and side.dtype not in FLOATS:
            advice = ": use qmatmul for uint8 and int8, or convert it with astype"
            raise TypeError(
                f"{name} must be float16, float32 or float64, not {side.dtype}"
                + advice * (side.dtype.kind in "iub")
            )
    dtype, given = np.promote_types(a.dtype, b.dtype), builder.given_out
    if dtype == FLOAT16 and given and native(given.dtype) == FLOAT32:
        dtype = FLOAT32
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    multiply(builder, a.operand(False), b.operand(True), out, Epilogue(bias, None, clamping(clamp)))
