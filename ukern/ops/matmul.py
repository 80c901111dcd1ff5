"""ukern.matmul"""

from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import FLOAT16, FLOAT32, FLOAT64, UINT8, Array, as_array, native
from ..core.bfloat16 import is_bfloat16
from ..core.methods import Method
from ..core.views import DType, Shape, View
from ..quant import check_clamp
from ..repeats import repeatable
from ..steps.epilogue import LINEAR, Activation, Epilogue, named_activation
from ..steps.products import multiply
from ..steps.products.blockwise import Rounding, multiply_blocks, round_rows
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
    `precision="int8"` permits rounding what multiplies quantised weights to 8 bits, block by block.
    """
    (a, a_packing), (b, b_packing) = operand(a, "a"), operand(b, "b")
    inputs = (a, b) if bias is None else (a, b, _as_bias(bias))
    method = Method.checked("auto", precision)
    options = (a_packing, b_packing), named_activation(activation, check_clamp(clamp)), method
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
    builder: CallBuilder, packings: Packings, activation: Activation, method: Method, *views: View
) -> None:
    (a, b), bias = map(Side, views, packings), views[2] if views[2:] else None
    for name, side in ("a", a), ("b", b), ("bias", bias and Side(bias, None)):
        if side and side.dtype not in FLOATS and not is_bfloat16(side.dtype):
            advice = ": use qmatmul for uint8 and int8, or convert it with astype"
            raise TypeError(
                f"{name} must be float16, bfloat16, float32 or float64, not {side.dtype}"
                + advice * (side.dtype.kind in "iub")
            )
    dtype = _result_type(a.dtype, b.dtype, builder.given_out, method.may_round)
    if dtype == FLOAT64 and activation != LINEAR and not activation.clamp:
        raise TypeError(f"activation {activation.name!r} is for sums in float32, not float64")
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    epilogue = Epilogue(bias, None, activation)
    if a.blocks or b.blocks:
        _with_blocks(builder, a, b, out, epilogue, method)
    else:
        left, right = a.operand(False), b.operand(True)
        multiply(builder, left, right, out, epilogue, may_round=method.may_round)


def _with_blocks(
    builder: CallBuilder, a: Side, b: Side, out: View, e: Epilogue, method: Method
) -> None:
    """One product for each matrix of the quantised side."""
    weights, other, name = (b, a, "a") if b.blocks else (a, b, "b")
    if other.packing:
        raise TypeError(f"{name} must not be packed, since the other side is quantised")
    if other.dtype == FLOAT64:
        raise TypeError(f"quantised weights are summed in float32: convert {name} with astype")
    layout = weights.blocks
    assert layout
    x, bias = other.operand(other is b).view, e.bias
    if weights is a:
        out, bias = out.mT, bias and bias.mT
    if method.may_quantise:
        rounding = Rounding.of(layout)
        floats, x = x, builder.temporary((*x.shape[:-1], rounding.row_bytes), UINT8)
        round_rows(builder, rounding, floats, x)
    x, batch = x.broadcast((*out.shape[:-1], x.shape[-1])), weights.shape[:-2]
    for row, index in enumerate(np.ndindex(batch)):
        data = weights.view.sliced(0, row, row + 1)
        own = e._replace(bias=bias and _served(bias, batch, index))
        multiply_blocks(
            builder, _served(x, batch, index), layout, data, _served(out, batch, index), own
        )


def _served(view: View, batch: Shape, index: Shape) -> View:
    """The matrices of a stack that meet the one at this index of another, which broadcasts to it."""
    for axis, (count, at) in enumerate(zip(batch, index, strict=True), -2 - len(batch)):
        view = view.sliced(axis, at, at + 1) if count > 1 else view
    return view
