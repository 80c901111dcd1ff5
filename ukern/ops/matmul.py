"""ukern.matmul"""

from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import FLOAT16, FLOAT32, FLOAT64, Array, as_array, native
from ..core.bfloat16 import is_bfloat16
from ..core.methods import Method
from ..core.views import DType, View
from ..quant import check_clamp
from ..repeats import repeatable
from ..steps.epilogue import LINEAR, Activation, Epilogue, named_activation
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
    activation: str | None = None,
    precision: str = "float32",
    out: Any = None,
    threads: int | None = None,
) -> Array:
    """a @ b + bias for floats, with np.matmul's shapes and result type, then a clamp or an activation.

    Either operand may be packed. `bias` broadcasts to the result. float16 is summed in float32,
    and a float32 `out` receives those sums. bfloat16 counts as float32, unless `out` is bfloat16.
    `precision="bfloat16"` permits rounding both operands to that, and flushing subnormals.
    """
    (a, a_packing), (b, b_packing) = operand(a, "a"), operand(b, "b")
    inputs = (a, b) if bias is None else (a, b, _as_bias(bias))
    may_round = Method.checked("auto", precision).may_round
    options = (a_packing, b_packing), named_activation(activation, check_clamp(clamp)), may_round
    product: Array = call(_compile, options, inputs, out, threads)
    return product


def _as_bias(bias: Any) -> Array:
    array = as_array(bias, "bias", takes_bfloat16=True)
    spelled_out = isinstance(bias, int | list | tuple) and array.dtype.kind == "i"
    return array.astype(FLOAT64) if spelled_out else array


def _result_type(a: DType, b: DType, given: View | None, may_round: bool) -> DType:
    dtype = np.promote_types(*(FLOAT32 if is_bfloat16(side) else side for side in (a, b)))
    wanted = native(given.dtype) if given else dtype
    widens = dtype == FLOAT16 and wanted == FLOAT32
    narrows = dtype == FLOAT32 and is_bfloat16(wanted)
    return (
        wanted if widens or (narrows and (may_round or is_bfloat16(a) or is_bfloat16(b))) else dtype
    )


def _compile(
    builder: CallBuilder, packings: Packings, activation: Activation, may_round: bool, *views: View
) -> None:
    (a, b), bias = map(Side, views, packings), views[2] if views[2:] else None
    for name, side in ("a", a), ("b", b), ("bias", bias and Side(bias, None)):
        if side and side.dtype not in FLOATS and not is_bfloat16(side.dtype):
            advice = ": use qmatmul for uint8 and int8, or convert it with astype"
            raise TypeError(
                f"{name} must be float16, bfloat16, float32 or float64, not {side.dtype}"
                + advice * (side.dtype.kind in "iub")
            )
    dtype = _result_type(a.dtype, b.dtype, builder.given_out, may_round)
    if dtype == FLOAT64 and activation != LINEAR and not activation.clamp:
        raise TypeError(f"activation {activation.name!r} is for sums in float32, not float64")
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    epilogue = Epilogue(bias, None, activation)
    multiply(builder, a.operand(False), b.operand(True), out, epilogue, may_round=may_round)
