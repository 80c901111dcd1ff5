"""ukern.qmatmul"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..calls import CallBuilder, call
from ..core.arrays import INT8, INT32, UINT8, Array, as_int32
from ..core.program import Bound
from ..core.views import View
from ..quant import Clamp, FixedPoint, LiveQuant, Quant, check_clamp, largest_sum
from ..repeats import repeatable
from ..steps.epilogue import Epilogue, Requantisation, clamping
from ..steps.products import multiply
from ..steps.products.finish import ratios
from .operands import Packings, Side, operand, result, result_shape
from .quants import GivenQuants, as_input_quant, check_out_quant, checked_quant, quantised_type

# No zero points can take a sum of this many products past int32.
SAFE_DEPTH = (2**31 - 1) // 255**2
WIDEST = Quant(1.0, 0)


@dataclass(frozen=True)
class Quants:
    """Calls share a program if their `kind` is equal. Any one call's quants then serve to plan it."""

    given: GivenQuants = field(compare=False)
    kind: tuple[Any, ...]
    operands: int = 0  # so many of the last inputs hold the quants' numbers


def _as_operands(given: GivenQuants, depth: int, biased: bool) -> tuple[Quants, list[Array]]:
    """They stay constants where the checks for overflow need their values, or they must be refused."""
    a, b, out = given
    bounded = biased and not any(isinstance(quant, Quant) for quant in given)
    wild = any(type(quant) is int and not -128 <= quant <= 255 for quant in (a, b))
    if bounded or wild or depth > SAFE_DEPTH:
        return Quants(given, given), []
    quants = [quant if isinstance(quant, Quant) else Quant(1.0, quant) for quant in (a, b)]
    stage: Any = out
    if isinstance(out, Quant):  # kernels that requantise by themselves take only ratios below 1
        stage = bool(ratios(quants[0].scales.max(), quants[1].scales.max(), out.scales[0]) < 1)
        quants.append(out)
    classes, arrays = zip(*[quant._ukern_operand for quant in quants], strict=True)
    return Quants(given, (type(a), type(b), stage, classes), len(arrays)), list(arrays)


@partial(repeatable, operand_type=Quant)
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
    depth = (0, *(a_packing or a).shape)[-1]
    quants, numbers = _as_operands((a_quant, b_quant, out_quant), depth, bias is not None)
    options = (a_packing, b_packing), quants, check_clamp(clamp)
    product: Array = call(_compile, options, (*inputs, *numbers), out, threads)
    return product


def _overflow(largest: int, bias: Array) -> str:
    return (
        f"bias reaches {max(int(bias.max()), -int(bias.min()))}, and the sums may reach {largest}, "
        "which together pass int32: use a smaller bias, or a Quant, for which the addition is exact"
    )


def _compile(
    builder: CallBuilder, packings: Packings, options: Quants, clamp: Clamp, *views: View
) -> None:
    arrays = len(views) - options.operands
    views, numbers, quants = views[:arrays], views[arrays:], options.given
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

    # Quants that are operands count as the worst that they can be, for this and any other depth.
    worst = (UINT8, WIDEST, UINT8, WIDEST) if numbers else (a.dtype, a_quant, b.dtype, b_quant)
    largest = largest_sum(a.shape[-1], *worst)
    if bias and not any(isinstance(quant, Quant) for quant in quants):
        builder.bound = Bound(2, 2**31 - largest, partial(_overflow, largest))
    out, bias = result(builder, a.shape, b.shape, dtype, bias)
    left, right, stage = (
        a.operand(False, a_quant),
        b.operand(True, b_quant),
        Requantisation(out_quant),
    )
    if numbers:
        scaled = dtype != INT32 and not isinstance(out_quant, FixedPoint)
        left = left._replace(live=LiveQuant.of(a_quant, numbers[0], scaled, left.quant))
        right = right._replace(live=LiveQuant.of(b_quant, numbers[1], scaled, right.quant))
        if isinstance(out_quant, Quant):
            stage = stage._replace(live=LiveQuant.of(out_quant, numbers[2], scaled))
    multiply(builder, left, right, out, Epilogue(bias, None, clamping(clamp), stage))
