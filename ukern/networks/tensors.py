"""A network's tensors.

Every 8-bit one is uint8 inside: int8 has 128 added, like its zero point.

Floats of 16 bits are float32 inside, except for weights and tables.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ..core.arrays import BOOL, FLOAT16, FLOAT32, FLOAT64, UINT8, Array
from ..core.bfloat16 import is_bfloat16
from ..core.views import DType

# A file's tensors are named by strings, and ours by tuples such as (name, "why"), so they never clash.
Name = Hashable

INTEGERS = tuple(np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "ui")
RUN_TIME_TYPES = FLOAT32, *INTEGERS, BOOL, FLOAT64
BYTES = np.arange(256, dtype=UINT8)


class Port(NamedTuple):
    """An input or output. A free size is its name in the file, or None; so is a free shape."""

    name: str
    shape: tuple[int | str | None, ...] | None
    dtype: DType


class QuantisedTensor(NamedTuple):
    """A constant. `scales` and `zero_points` have the rank of `values`, and broadcast to them."""

    values: Array
    scales: Array
    zero_points: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


Constant = Array | QuantisedTensor


def is_half(dtype: DType) -> bool:
    return dtype == FLOAT16 or is_bfloat16(dtype)


def computed(dtype: DType) -> DType:
    """The type in which a tensor is held at run time, int8 aside."""
    return FLOAT32 if is_half(dtype) else dtype


def real(constant: Constant) -> Array:
    """Quantised values and floats of 16 bits become float32."""
    if not isinstance(constant, QuantisedTensor):
        return constant.astype(FLOAT32) if is_half(constant.dtype) else constant
    centred = constant.values.astype(np.int64) - constant.zero_points
    return np.asarray(centred.astype(FLOAT32) * constant.scales)


def dequantised(constant: Constant) -> Array:
    """As `real`, but floats keep their width."""
    return real(constant) if isinstance(constant, QuantisedTensor) else constant


def rearranged(constant: Constant, move: Callable[[Array], Array]) -> Constant:
    quantised = isinstance(constant, QuantisedTensor)
    return QuantisedTensor(*map(move, constant)) if quantised else move(np.asarray(constant))
