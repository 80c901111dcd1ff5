"""The elementwise operations that take or give integers and bool, as Maps.

int8 stands here for what networks hold in its place: uint8, with 128 added.
"""

import numpy as np

from ..core.arrays import FLOAT32, INT8, INT32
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


def binary(operation: str, dtype: DType) -> Map:
    """One of those in generator/families/binary.py. Of float32, only a comparison."""
    return Map("compare" if dtype == FLOAT32 else "binary", type_name(dtype), operation, {})


def select(wanted: bool, fill: np.generic) -> Map:
    """The second input where the first, a mask, is as `wanted`, and else `fill`: 4 or 8 bytes."""
    words = np.frombuffer(fill.tobytes(), INT32).tolist()
    params = {"a_zero": words[0], "b_zero": words[-1], "out_zero": int(wanted)}
    return Map("select", f"u{8 * fill.itemsize}", "", params)


def selection(kernel: Map) -> tuple[bool, float] | None:
    """What `select` was given, if it made this kernel for float32."""
    if kernel[:2] != ("select", "u32"):
        return None
    return bool(kernel.params["out_zero"]), float(np.int32(kernel.params["a_zero"]).view(FLOAT32))
