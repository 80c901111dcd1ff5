"""The elementwise kernels of networks, on values and layouts that random draws seldom reach."""

import numpy as np
import pytest

from ukern import Quant
from ukern.core.target import host
from ukern.harness.families import activation, arithmetic, convert, lookup, qmul, quantise, softmax
from ukern.harness.memory import random_array

BYTES = np.arange(256, dtype=np.uint8)


def check_on_every_isa(trial, *family):
    one_of_each = {k.isa: k for k in host().usable(*family)}
    assert "scalar" in one_of_each, f"no variant of {family} was tried"
    for kernel in one_of_each.values():
        trial.check(trial.plan(kernel.name))


def test_every_half_widens_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view("f2")
    check_on_every_isa(convert.trial(halves, np.empty(halves.shape, "f4")), "convert", "f16", "f32")


@pytest.mark.parametrize(("type", "dtype"), [("f32", "f4"), ("f64", "f8")])
def test_values_around_every_tie_round_once_to_half(type, dtype):
    halves = np.append(np.arange(0x7C00, dtype=np.uint16).view("f2").astype(dtype), 65536)
    ties = ((halves[:-1] + halves[1:]) / 2).astype(dtype)
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    out = np.empty(values.shape, "f2")
    check_on_every_isa(convert.trial(values, out), "convert", type, "f16")
    assert np.array_equal(np.signbit(out), np.signbit(values))


def test_nan_passes_through_a_clamp():
    trial = activation.trial("clamp", np.float32([np.nan, -2, 3, np.inf]), np.empty(4, "f4"), 0, 6)
    np.testing.assert_array_equal(trial.call(), [np.nan, 0, 3, 6])


EXPONENTIALS = ["gelu", "gelutanh", "sigmoid", "silu", "tanh"]


@pytest.mark.parametrize("function", EXPONENTIALS)
def test_functions_keep_their_error_bound_at_every_magnitude(function):
    every_exponent = np.arange(0, 0x7F800000, 40_009, "u4").view("f4")
    dense = np.linspace(-115, 30, 50_001), np.linspace(-6, 6, 100_001)
    x = np.concatenate([every_exponent, -every_exponent, *dense], dtype="f4")
    trial = activation.trial(function, x, np.empty_like(x))
    check_on_every_isa(trial, "activation", "f32", function)


@pytest.mark.parametrize("function", EXPONENTIALS)
def test_functions_reach_their_limits_and_pass_nan(function):
    x = np.float32([-np.inf, -3e38, -2000, 0, 2000, 3e38, np.inf, np.nan, -np.nan])
    limits = {"sigmoid": (np.sign(x) + 1) / 2, "tanh": np.sign(x)}.get(function, np.maximum(x, 0))
    trial = activation.trial(function, x, np.empty_like(x))
    np.testing.assert_array_equal(trial.call(), limits)
    check_on_every_isa(trial, "activation", "f32", function)


@pytest.mark.parametrize(("function", "value"), [("gelu", -0.158655), ("gelutanh", -0.158808)])
def test_the_forms_of_gelu_differ(function, value):
    result = activation.trial(function, np.float32([-1]), np.empty(1, "f4")).call()
    assert result[0] == pytest.approx(value, abs=1e-6)


def test_quantising_rounds_ties_to_even_and_saturates():
    x = np.float32([0.25, 0.75, -0.25, -0.75, 1e30, -np.inf, 63.5, 64])
    result = quantise.trial(Quant(0.5, -1), x, np.empty(8, "i1")).call()
    assert result.tolist() == [-1, 1, -1, -3, 127, -128, 126, 127]


def test_every_byte_is_looked_up():
    table = np.random.default_rng(0).permutation(BYTES)
    check_on_every_isa(lookup.trial(table, BYTES, np.empty_like(BYTES)), "lookup", "x8")


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_a_product_is_within_a_step_of_dequantise_multiply_quantise(dtype):
    quants = Quant(0.043, 101), Quant(1 / 255, 0), Quant(0.031, 90)
    a, b, out = BYTES.view(dtype)[:, None], BYTES.view(dtype), np.empty((256, 256), dtype)
    check_on_every_isa(qmul.trial(quants, a, b, out), "qmul", "x8")
    real = quantise.dequantise_model(a, quants[0]) * quantise.dequantise_model(b, quants[1])
    assert np.abs(out.astype(int) - quantise.quantise_model(real, quants[2], out.dtype)).max() <= 1


def test_operands_may_have_any_strides():
    x, out = random_array((3, 70, 10), "f4"), np.empty((5, 70, 3), "f4").T
    repeated = np.broadcast_to(x[:, :, :1], out.shape)
    for trial in (
        arithmetic.trial("sub", None, x[:, ::-1, ::2], x[0, 0, :5], out),
        activation.trial("hardswish", repeated, np.empty(out.shape, "f4")),
        softmax.trial(x[::-1, :, 1::2], out),
    ):
        trial.check(trial.plan(threads=2))
