"""qmatmul's exactness at the edges of its ranges."""

import numpy as np
import pytest

import ukern
from ukern import FixedPoint, Quant
from ukern.core.target import host
from ukern.harness.memory import random_array
from ukern.harness.operators.products.references import trial

PRODUCTS = [k.name for f in ("gemm", "dot", "stream") for k in host().usable(f, "u8s8")]
REQUANTISERS = [k.name for k in host().usable("finish", "u8", "")]


def constant(depth, a, b, types, *quants, kernel=None, **options):
    """The one value of a product of constant matrices."""
    left, right = np.full((2, depth), a, types[0]), np.full((depth, 3), b, types[1])
    (value,) = np.unique(
        ukern.plan(ukern.qmatmul, left, right, *quants, kernel=kernel, **options)()
    )
    return value


@pytest.mark.parametrize("kernel", PRODUCTS)
def test_sums_are_exact_up_to_int32(kernel):
    assert constant(64, 255, 127, ("u1", "i1"), kernel=kernel) == 2_072_640
    assert constant(16, -128, -128, ("i1", "i1"), kernel=kernel) == 262_144
    assert constant(33_025, 255, 255, ("u1", "u1"), kernel=kernel) == 2_147_450_625


def test_a_depth_that_could_pass_int32_is_refused():
    with pytest.raises(ValueError, match=r"33026 products.*the most is 33025\. Split"):
        constant(33_026, 0, 0, ("u1", "u1"))
    assert constant(131_071, 0, 0, ("u1", "u1"), 128, 128) == 128**2 * 131_071


@pytest.mark.parametrize("kernel", REQUANTISERS)
def test_a_huge_bias_neither_wraps_nor_saturates(kernel):
    quants, bias = (Quant(1), Quant(1), Quant(2**24)), np.full(3, 2**31 - 1, "i4")
    assert constant(16_384, 255, 255, ("u1", "u1"), *quants, bias=bias, kernel=kernel) == 192


@pytest.mark.parametrize("out_quant", [None, FixedPoint(2**30, 20, 0)])
def test_a_bias_that_could_overflow_an_integer_sum_is_refused(out_quant):
    room = 2**31 - 1 - 4 * 255**2
    assert constant(4, 255, 255, ("u1", "u1"), 0, 0, out_quant, bias=room) in (2**31 - 1, 255)
    with pytest.raises(ValueError, match="bias reaches"):
        constant(4, 255, 255, ("u1", "u1"), 0, 0, out_quant, bias=room + 1)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("out_scale", [1 / 8, 2, 1e-44, 3e38])
def test_ratios_above_one_and_ties(out_scale, rows):
    a, b = np.ones((rows, 1), "u1"), np.arange(-128, 128, dtype="i1")[None]
    exact = np.clip(np.rint(b / np.float64(np.float32(out_scale))) + 100, 0, 255)
    result = ukern.qmatmul(a, b, Quant(1), Quant(1), Quant(out_scale, 100))
    np.testing.assert_array_equal(result, np.broadcast_to(exact, result.shape))


def test_scales_whose_product_overflows_keep_a_zero_sum():
    a, huge = np.array([[0], [1]], "u1"), Quant([1e30, 2e30])
    result = ukern.qmatmul(a, np.array([[1, -1]], "i1"), huge, huge, Quant(1, 7))
    assert result.tolist() == [[7, 7], [255, 0]]


def test_the_result_type_follows_the_quants():
    a, b = np.full((1, 1), 5, "i1"), np.full((1, 1), 4, "u1")
    for quants, out, dtype, value in [
        ((1, 2), None, "i4", 8),
        ((Quant(0.5, 1), 2), None, "f4", 4),
        ((1, 2, Quant(2, -3)), None, "i1", 1),
        ((1, 2, Quant(2, 200)), np.empty((1, 1), "u1"), "u1", 204),
        ((np.int8(1), 2, FixedPoint(2**30, 1, 1)), None, "i1", 3),
    ]:
        result = ukern.qmatmul(a, b, *quants, out=out)
        assert (result.dtype, result.item()) == (dtype, value)


@pytest.mark.host
@pytest.mark.parametrize("zeros", [(0, 0), (3, 0), (3, -7)])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    "shape", [(200, 5003, 330), (3, 2100, 2100), (2100, 2100, 1), (1200, 9, 1200)]
)
def test_products_of_many_blocks(shape, turned, zeros):
    m, k, n = shape
    a, b = random_array((m, k), "u1"), random_array((n, k) if turned else (k, n), "i1", 1)
    made = trial(a, b.T if turned else b, np.empty((m, n), "i4"), (*zeros, None))
    made.check(made.plan(threads=2))


A, B = np.ones((2, 3), "u1"), np.ones((3, 4), "i1")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ((A.astype("f4"), B), {}, TypeError, "a must be uint8 or int8, not float32: use matmul"),
        ((A, B, -1), {}, ValueError, "a_quant has zero point -1, outside uint8's"),
        ((A, B, 0.5), {}, TypeError, "a_quant must be a Quant or an integer"),
        ((A, B, 0, Quant([1, 2, 3])), {}, ValueError, r"b_quant has 3 scales.*4 \(one per column"),
        ((A, B, 0, 0, 3), {}, TypeError, "out_quant must be a Quant or a FixedPoint"),
        ((A, B, Quant(1), 0, FixedPoint(1, 1, 1)), {}, TypeError, "bare zero points"),
        ((A, B, 0, 0, Quant(1)), {"out": np.empty((2, 4), "i4")}, TypeError, "uint8 or int8"),
        ((A, B), {"bias": np.ones(4, "f4")}, TypeError, "bias must be int32, not float32"),
        ((A, B), {"bias": [2**31] * 4}, ValueError, "bias must fit int32"),
        ((A, B, 0, 0, Quant(1)), {"clamp": (0, 300)}, ValueError, "clamp must be whole numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, options, error, words):
    with pytest.raises(error, match=words):
        ukern.qmatmul(*arguments, **options)


@pytest.mark.parametrize(
    "fields", [(2**31, 0, 0), (-1, 0, 0), (1, 32, 0), (1, 0, 256), (0.5, 0, 0)]
)
def test_a_fixed_point_stage_checks_its_fields(fields):
    with pytest.raises((TypeError, ValueError), match="must be"):
        FixedPoint(*fields)


@pytest.mark.parametrize("n", [273, 300, 537, 569, 825])
def test_a_batch_that_shares_b_keeps_the_sums_of_its_last_columns(n):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-128, 128, shape, "i1") for shape in ((3, 138, 2), (2, n)))
    zeros = rng.integers(-128, 128, 138)
    expected = (a - zeros[:, None]) @ (b.astype(int) - 3)
    for threads in 1, 2:
        result = ukern.qmatmul(a, b, Quant(1, zeros), 3, threads=threads)
        np.testing.assert_array_equal(result, expected)
