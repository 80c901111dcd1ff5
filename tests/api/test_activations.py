"""`activation=` on products and convolutions."""

import numpy as np
import pytest

import ukern
from ukern.harness.operators.activations import FUNCTIONS

NAMES = ["gelu", "gelu_tanh", "mish", "sigmoid", "silu", "tanh"]
each_name = pytest.mark.parametrize("name", NAMES)
random = np.random.default_rng(0)


def assert_activated(result, name, sums):
    expected = FUNCTIONS[name](sums.astype("f8"))
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=2e-5)


@each_name
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 9, 1), (1, 70, 203), (3, 5, 17), (50, 3, 2), (37, 0, 9), (61, 1500, 75)]
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_product_is_activated_once_and_only_within_its_result(name, m, k, n, order):
    a = random.standard_normal((m, k), "f4") / np.float32(k + 1) ** 0.5
    b, bias = random.standard_normal((k, n), "f4").copy(order), random.standard_normal(n, "f4")
    for right in b, ukern.pack(b):
        whole = np.full((m + 1, n + 3), -1, "f4", order)
        ukern.matmul(a, right, bias=bias, activation=name, out=whole[:m, :n])
        assert_activated(whole[:m, :n], name, a.astype("f8") @ b + bias)
        assert (whole[m:] == -1).all() and (whole[:, n:] == -1).all()


@each_name
@pytest.mark.parametrize(
    ("size", "groups", "algorithm"),
    [(1, 1, "auto"), (3, 1, "direct"), (3, 1, "winograd"), (3, 12, "auto"), (5, 48, "auto")],
)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_convolution_is_activated(name, size, groups, algorithm, layout):
    weight = random.standard_normal((48, 48 // groups, size, size), "f4") / 16
    x = random.standard_normal([{"N": 2, "C": 48, "H": 13, "W": 15}[a] for a in layout], "f4")
    options = {"padding": size // 2, "groups": groups, "algorithm": algorithm, "layout": layout}
    result = ukern.Conv2d(weight, activation=name, **options)(x)
    assert_activated(result, name, ukern.Conv2d(weight, **options)(x))


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("f4", {"activation": "swish"}, ValueError, "one of .*'gelu_tanh'.*'silu'.*not 'swish'"),
        ("f4", {"activation": np.tanh}, TypeError, "activation must be None or one of"),
        ("f4", {"activation": "relu", "clamp": (0, 1)}, ValueError, "or clamp, not both"),
        ("f8", {"activation": "silu"}, TypeError, "float32, not float64"),
    ],
)
def test_what_cannot_be_applied_is_refused(dtype, options, error, message):
    with pytest.raises(error, match=message):
        ukern.matmul(np.ones((2, 2), dtype), np.ones((2, 2), dtype), **options)
