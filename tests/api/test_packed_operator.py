"""The @ operator on packed weights."""

import numpy as np
import pytest

import ukern

A, B = np.arange(6, dtype="f4").reshape(2, 3), np.arange(120, dtype="f4").reshape(3, 40)


def test_either_side_may_be_packed():
    left, right = ukern.pack(A, "left"), ukern.pack(B)
    for product in A @ right, left @ B, left @ right, A.tolist() @ right:
        assert type(product) is np.ndarray
        assert product.tolist() == (A @ B).tolist()
    assert (A[0] @ right).tolist() == (A[0] @ B).tolist()


def test_weights_on_the_wrong_side_are_refused():
    with pytest.raises(ValueError, match='pack it with side="left"'):
        ukern.pack(A) @ B
