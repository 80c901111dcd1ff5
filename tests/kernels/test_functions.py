"""The float functions against float64, at every magnitude and at their special values."""

import numpy as np
import pytest
from test_maps import check_on_every_isa

from ukern.harness.families import activation, bivariate

SPECIAL = np.float32([0, 1e-45, 1e-38, 0.5, 1, 1.5, 2, 2.5, 3, 2**23 - 0.5, 2**24 - 1, 2**24, 3e38])
SPECIAL = np.concatenate([SPECIAL, [np.inf, np.nan], -SPECIAL, [-np.inf]], dtype="f4")
EVERY_EXPONENT = np.arange(0, 0x7F800000, 200_003, "u4").view("f4")
X = np.concatenate(
    [SPECIAL, EVERY_EXPONENT, -EVERY_EXPONENT, np.linspace(-115, 95, 9001), np.linspace(-5, 5, 20001)],
    dtype="f4",
)  # fmt: skip
FUNCTIONS = {*activation.EXACT, *activation.ROUNDED, *activation.WITH_NUMBERS} - {"relu", "relu6"}


def check(function, x, *numbers):
    trial = activation.trial(function, x, np.empty_like(x), *numbers)
    check_on_every_isa(trial, "activation", "f32", function)
    return trial.call()


@pytest.mark.parametrize("function", sorted(FUNCTIONS))
def test_a_function_keeps_its_error_bound(function):
    check(function, X)


@pytest.mark.parametrize("alpha", [-3.0, 1e-3, 50.0])
def test_celu_takes_any_alpha(alpha):
    check("celu", X, alpha)


@pytest.mark.parametrize("function", ["sin", "cos"])
def test_waves_are_right_beside_their_zeros(function):
    check(function, (np.arange(1, 200_000) * np.pi / 2).astype("f4"))


@pytest.mark.parametrize("function", sorted(activation.EXACT))
def test_exact_functions_keep_the_sign_of_zero(function):
    x = np.float32([-0.0, 0.0, 0.25] + [-0.25, -0.75] * (function != "sqrt"))
    x = x[1:] if function == "sign" else x
    with np.errstate(divide="ignore"):
        assert check(function, x).tobytes() == activation.EXACT[function](x).tobytes()


def powers(x, y):
    x, y = np.asarray(x, "f4"), np.asarray(y, "f4")
    trial = bivariate.trial("pow", x, y, np.empty(np.broadcast(x, y).shape, "f4"))
    check_on_every_isa(trial, "bivariate", "f32", "pow")
    return trial.call()


def test_pow_has_the_special_cases_of_c():
    result = powers(SPECIAL[:, None], SPECIAL)
    with np.errstate(all="ignore"):
        exact = np.power(*np.meshgrid(SPECIAL.astype(float), SPECIAL, indexing="ij"))
    assert np.array_equal(np.signbit(result)[~np.isnan(exact)], np.signbit(exact)[~np.isnan(exact)])


def test_pow_keeps_its_error_bound_from_underflow_to_overflow():
    x = np.concatenate([EVERY_EXPONENT[1:], np.linspace(0.5, 2, 30_002)], dtype="f4")
    powers(x, np.random.default_rng(0).uniform(-106, 90, x.size) / np.log(x, dtype=float))
