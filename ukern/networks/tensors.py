"""A network's tensors. Every 8-bit one is uint8 inside: int8 has 128 added, like its zero point."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ..core.arrays import BOOL, FLOAT32, FLOAT64, UINT8, Array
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


def real(constant: Constant) -> Array:
    if not isinstance(constant, QuantisedTensor):
        return constant
    centred = constant.values.astype(np.int64) - constant.zero_points
    return np.asarray(centred.astype(FLOAT32) * constant.scales)


def rearranged(constant: Constant, move: Callable[[Array], Array]) -> Constant:
    quantised = isinstance(constant, QuantisedTensor)
    return QuantisedTensor(*map(move, constant)) if quantised else move(np.asarray(constant))
