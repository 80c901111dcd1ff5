"""Any function from one byte to another."""

from typing import Any

import numpy as np

from ...core.arrays import UINT8, Array
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context
from ..tensors import BYTES
from .base import Elementwise


class Lookup(Elementwise):
    table: Array

    def evaluate(self, c: Context, x: Array) -> Any:
        return self.table[x]

    def kernel(self) -> Map:
        return maps.lookup(self.table)


def clamping_table(low: float, high: float) -> Lookup:
    return Lookup(np.clip(BYTES.astype(float), low, high).astype(UINT8))
