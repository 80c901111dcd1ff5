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


def weights(x, dtype):
    columns = x.shape[1]
    return (np.arange(columns**2) % 7).astype(dtype).reshape(columns, columns)


def product(x):
    return x.astype(np.int32) @ weights(x, np.int32)


CALLS = {
    "transpose": Call("i4", ukern.transpose, lambda x: (x,), np.transpose),
    "qadd": Call("u1", ukern.qadd, lambda x: (x, x, Q, Q, Q), lambda x: x + x),
    "matmul": Call("f4", ukern.matmul, lambda x: (x, weights(x, "f4")), product),
    "qmatmul": Call("u1", ukern.qmatmul, lambda x: (x, ukern.pack(weights(x, "i1"))), product),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def save_model(path, resolution):
    """A small MobileNet with seeded weights, 1,000 classes and a free batch size."""
    from ukern.harness.operators.networks.architectures import built_in
    from ukern.harness.operators.networks.writing import as_onnx

    path.write_bytes(as_onnx(built_in("mobilenet_v2", False, 0.35, resolution)).SerializeToString())
