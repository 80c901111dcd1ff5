"""ukern.softmax and ukern.layer_norm. tests/kernels/test_variants.py draws their layouts."""

import numpy as np
import pytest

import ukern

X = np.random.default_rng(0).normal(size=(301, 197)).astype("f4")


def test_repeated_calls_follow_their_arguments():
    x, ones = np.array([[0, 2], [0, 0]], "f4"), np.ones(2, "f4")
    for _ in range(4):
        np.testing.assert_allclose(ukern.softmax(x)[1], [0.5, 0.5])
        np.testing.assert_allclose(ukern.softmax(x, axis=0)[:, 0], [0.5, 0.5])
        assert ukern.layer_norm(x, eps=3)[0].tolist() == [-0.5, 0.5]
        assert ukern.layer_norm(x, 2 * ones, eps=0)[0].tolist() == [-2, 2]
        assert ukern.layer_norm(x, None, 2 * ones, 0)[0].tolist() == [1, 3]


@pytest.mark.parametrize("operator", [ukern.softmax, ukern.layer_norm])
def test_a_row_gives_the_same_bits_in_any_company_and_on_any_threads(operator):
    x = X + np.arange(301, dtype="f4")[:, None] % 3
    whole = operator(x, threads=1)
    assert operator(x, threads=3).tobytes() == whole.tobytes()
    assert operator(x[6]).tobytes() == whole[6].tobytes()
    assert operator(x, out=x).tobytes() == whole.tobytes()


@pytest.mark.parametrize("rows", [1, 9])
def test_out_may_hold_the_weight(rows):
    out = X[:rows].copy()
    expected = ukern.layer_norm(X[-rows:], X[0], X[0])
    np.testing.assert_allclose(
        ukern.layer_norm(X[-rows:], out[0], out[0], out=out), expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ukern.softmax(X.astype("f8")), TypeError, "x has dtype float64"),
        (lambda: ukern.softmax(X, 2), ValueError, "axis 2 is outside the 2 axes"),
        (lambda: ukern.softmax(X, None), TypeError, "axis must be an int"),
        (lambda: ukern.softmax(np.float32(1)), ValueError, "x is a scalar"),
        (lambda: ukern.layer_norm(X, X[:, 0]), ValueError, r"weight has shape \(301,\)"),
        (lambda: ukern.layer_norm(X, X[0], X), ValueError, "bias has shape"),
        (lambda: ukern.layer_norm(X, np.ones(197)), TypeError, "weight has dtype float64"),
        (lambda: ukern.layer_norm(X, eps=-1), ValueError, "eps must be finite"),
        (lambda: ukern.layer_norm(X, eps="1"), TypeError, "eps must be a number"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
