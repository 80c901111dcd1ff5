"""bfloat16, which NumPy lacks. Users bring it from ml_dtypes or by DLPack; planners see its bits."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import lib
from .lazy import importing
from .views import DType

BFLOAT16 = np.dtype(np.uint16)  # within products, which take no such integers
_MARKED = np.dtype(np.uint16, metadata={"bits of": "bfloat16"})


@cache
def public_dtype() -> DType:
    """That of ml_dtypes or, where that is not installed, uint16 with a mark."""
    try:
        with importing():
            dtype: DType = np.dtype(import_module("ml_dtypes").bfloat16)
    except ImportError:
        return _MARKED
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    """Of a user's array."""
    return dtype.type.__name__ == "bfloat16" or dtype.metadata == _MARKED.metadata


def planned_dtype(dtype: DType) -> DType:
    """A user's type as planners know it."""
    if not is_bfloat16(dtype):
        return dtype
    return BFLOAT16 if dtype.isnative else BFLOAT16.newbyteorder()


def has_tiny(bits: NDArray[Any]) -> bool:
    """Whether a value is not zero, but so small that a sum of its products could be subnormal."""
    below = bits & 0x7FFF
    below -= 1  # so zero wraps around
    return bool(below.min(initial=0xFFFF) < lib.UK_LEAST_BF16 - 1)


class _Relabelled:
    """Exports a tensor of bfloat16 as uint16."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        self.is_bfloat16 = bool(lib.uk_relabel_bfloat16(id(capsule)))
        return capsule


def from_dlpack(tensor: Any) -> NDArray[Any]:
    """As np.from_dlpack, which refuses bfloat16."""
    array = np.from_dlpack(source := _Relabelled(tensor))
    return array.view(public_dtype()) if source.is_bfloat16 else array
