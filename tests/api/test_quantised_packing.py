"""pack(bits=...), and matmul with it."""

import pickle

import numpy as np
import pytest

import ukern

RNG = np.random.default_rng(0)
W, X = RNG.standard_normal((320, 70), np.float32), RNG.standard_normal((20, 320), np.float32)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block", [16, 32, 160])
def test_each_weight_is_within_half_a_step_and_zero_is_exact(bits, block):
    w = np.where(W > 1.5, 0, W) * np.logspace(-20, 20, 70, dtype="f4")
    w[:, 3], w[:, 4] = 0, 5
    values = ukern.pack(w, bits=bits, block=block).unpack()
    assert (values.dtype, values.shape) == (np.float32, w.shape)
    blocks = w.reshape(-1, block, 70)
    step = (blocks.max(1, initial=0) - blocks.min(1, initial=0)) / (2**bits - 1)
    assert (abs(values - w) <= 0.501 * np.repeat(step, block, 0)).all()
    assert not values[w == 0].any()


def test_weights_stay_small_and_pickle_as_their_codes():
    packed = ukern.pack(W[:, :64], bits=4)
    assert packed.nbytes < 0.7 * 320 * 64 < ukern.pack(W[:, :64], bits=8).nbytes < 1.2 * 320 * 64
    assert len(text := pickle.dumps(packed)) < packed.nbytes + 1000
    assert (X @ pickle.loads(text)).tobytes() == (X @ packed).tobytes()
    assert repr(packed) == "<ukern packed right side: (320, 64) 4 bits in blocks of 32>"


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("rows", [3, 20])
@pytest.mark.parametrize("bits", [4, 8])
def test_nan_and_infinity_reach_their_rows_alone(bits, rows, precision):
    packed, x = ukern.pack(W, bits=bits), X[:rows].copy()
    clean = ukern.matmul(x, packed, precision=precision)
    x[0, 5], x[1, 319] = np.nan, -np.inf
    y = ukern.matmul(x, packed, precision=precision)
    assert np.isnan(y[0]).all() and not np.isfinite(y[1]).any()
    assert (y[2:] == clean[2:]).all()


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_rounding_follows_each_block_at_any_size(size):
    packed, x = ukern.pack(W, bits=8), X * np.float32(size)
    x[:, :32] = 0
    exact = x.astype(float) @ packed.unpack()
    assert 0 < abs(ukern.matmul(x, packed, precision="int8") - exact).max() < 0.5 * size


@pytest.mark.parametrize("rows", [2, 20])
def test_an_activation_follows_the_whole_sum(rows):
    packed, bias = ukern.pack(W / 8, bits=4), X[0, :70]
    y = ukern.matmul(X[:rows], packed, bias=bias, activation="tanh")
    np.testing.assert_allclose(y, np.tanh(X[:rows] @ packed.unpack() + bias), atol=2e-5)


def test_int8_is_ignored_without_quantised_weights():
    assert (ukern.matmul(X, W, precision="int8") == ukern.matmul(X, W)).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ukern.pack(W, bits=3), ValueError, "bits must be 4, 8 or None"),
        (lambda: ukern.pack(W, bits=4.0), TypeError, "bits must be an int"),
        (lambda: ukern.pack(W, bits=4, block=24), ValueError, "multiple of 16"),
        (lambda: ukern.pack(W.astype("i1"), bits=4), TypeError, "quantises floats"),
        (lambda: ukern.pack(np.array([1, np.nan]), bits=4), ValueError, "must be finite"),
        (lambda: ukern.pack(np.array([1, -1e300]), bits=8), ValueError, "must be finite"),
        (lambda: X.astype(float) @ ukern.pack(W, bits=4), TypeError, "summed in float32"),
        (lambda: ukern.pack(X, "left") @ ukern.pack(W, bits=4), TypeError, "must not be packed"),
        (lambda: ukern.qmatmul(X.astype("u1"), ukern.pack(W, bits=8), 0, 0), TypeError, "uint8"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
