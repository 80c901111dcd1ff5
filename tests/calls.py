"""Each public operator as a function of one matrix, beside NumPy's way to the same result.

The values are small integers, so that float results are exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import ukern

Q = ukern.Quant(1.0)


class Call(NamedTuple):
    dtype: str
    operator: Callable
    arguments: Callable  # from the matrix
    expected: Callable

    def matrix(self, rows, columns):
        return np.random.default_rng(rows).integers(0, 8, (rows, columns)).astype(self.dtype)

    def __call__(self, x, **options):
        return self.operator(*self.arguments(x), **options)

    def plan(self, x, **options):
        return ukern.plan(self.operator, *self.arguments(x), **options)


CALLS = {
    "transpose": Call("i4", ukern.transpose, lambda x: (x,), np.transpose),
    "qadd": Call("u1", ukern.qadd, lambda x: (x, x, Q, Q, Q), lambda x: x + x),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
