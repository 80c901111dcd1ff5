"""The quant arguments that qmatmul and Conv2d share, and the type of result that they ask for."""

from typing import Any

from ..core.arrays import FLOAT32, INT8, INT32, UINT8, as_array
from ..core.views import DType
from ..quant import FixedPoint, Quant, check_zero_point

GivenQuants = tuple[Quant | int, Quant | int, Quant | FixedPoint | None]  # a, b and the result


def as_input_quant(quant: Any, name: str) -> Quant | int:
    if isinstance(quant, Quant):
        return quant
    array = as_array(quant, name)
    if array.ndim or array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be a Quant or an integer zero point, not {quant!r}")
    return int(quant)


def checked_quant(
    quant: Quant | int, name: str, dtype: DType, channels: int = 1, per: str = ""
) -> Quant:
    """A bare zero point gets the scale 1."""
    if isinstance(quant, Quant):
        quant.check(name, dtype, channels, per)
        return quant
    check_zero_point(quant, name, dtype)
    return Quant(1, quant)


def check_out_quant(quant: object) -> None:
    if quant is not None and not isinstance(quant, Quant | FixedPoint):
        raise TypeError(f"out_quant must be a Quant or a FixedPoint, not {type(quant).__name__}")


def quantised_type(quants: GivenQuants, wanted: DType | None) -> DType:
    """`wanted` is the type of `out`, or else of the first input; None if neither is known yet."""
    a, b, out_quant = quants
    check_out_quant(out_quant)
    scaled = isinstance(a, Quant) or isinstance(b, Quant)
    if not out_quant:
        return FLOAT32 if scaled else INT32
    if scaled and isinstance(out_quant, FixedPoint):
        raise TypeError(
            "a FixedPoint out_quant would ignore the inputs' scales: pass bare zero points"
        )
    if wanted is None:
        return UINT8
    if wanted not in (UINT8, INT8):
        raise TypeError(f"out must be uint8 or int8 when out_quant is given, not {wanted}")
    stage = out_quant if isinstance(out_quant, Quant) else out_quant.zero_point
    checked_quant(stage, "out_quant", wanted)
    return wanted
