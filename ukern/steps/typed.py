"""The elementwise operations that take or give integers and bool, as Maps.

int8 stands here for what networks hold in its place: uint8, with 128 added.
"""

from ..core.arrays import INT8
from ..core.views import DType
from . import maps
from .elementwise import Map


def type_name(dtype: DType) -> str:
    """As kernels have it."""
    if dtype.kind == "b":
        return "bool"
    return "u8" if dtype == INT8 else f"{dtype.kind}{8 * dtype.itemsize}"


def cast(source: DType, target: DType) -> Map:
    if source.kind not in "iub" and target.kind not in "iub":
        return maps.convert(source, target)
    wraps = target.kind == "i" and (source.kind != "f" or target.itemsize < 4)
    result = f"u{8 * target.itemsize}" if wraps else type_name(target)
    params = {"a_zero": 128 * (source == INT8), "out_zero": 128 * (target == INT8)}
    return Map("cast", type_name(source), result, params)
