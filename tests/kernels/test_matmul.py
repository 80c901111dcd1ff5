"""matmul and pack, beyond what the random trials of test_variants.py show."""

import numpy as np
import pytest

import ukern
from ukern.core import cpu, kernels
from ukern.core.target import host
from ukern.harness.memory import random_array
from ukern.harness.operators.products.references import trial


def variants(type):
    return [k.name for family in ("gemm", "dot") for k in host().usable(family, type)]


def check(a, b, out=None, threads=1):
    if out is None:
        out = np.empty((*a.shape[:-1], b.shape[-1]), np.result_type(a.dtype, b.dtype))
    made = trial(a, b, out)
    made.check(plan := made.plan(threads=threads))
    return plan


@pytest.mark.parametrize("kernel", variants("f16"))
def test_float16_sums_in_float32(kernel):
    a, b = np.full((2, 8192), 32, np.float16), np.repeat([1, -1], 4096).astype(np.float16)
    result = ukern.plan(ukern.matmul, a, np.tile(b[:, None], 3), kernel=kernel)()
    assert result.dtype == np.float16 and not result.any()


def test_a_float32_out_is_not_rounded_through_float16():
    a, b = np.array([[2048, 1]], np.float16), np.ones((2, 1), np.float16)
    assert ukern.matmul(a, b).item() == 2048
    assert ukern.matmul(a, b, out=np.empty((1, 1), np.float32)).item() == 2049


@pytest.mark.parametrize("kernel", variants("f32"))
def test_nan_passes_through_the_clamp(kernel):
    b = np.array([[np.nan, -2, 3, np.inf]], np.float32)
    result = ukern.plan(ukern.matmul, np.ones((1, 1), np.float32), b, clamp=(0, 6), kernel=kernel)()
    np.testing.assert_array_equal(result, [[np.nan, 0, 3, 6]])


def test_an_infinity_stays_in_its_row_and_column():
    a, b = random_array((40, 70), "f4"), random_array((70, 49), "f4")
    a[3, 69], b[0, 48] = np.inf, np.nan
    for right in b, ukern.pack(b), np.asfortranarray(b):
        finite = np.isfinite(ukern.matmul(a, right))
        assert not finite[3].any() and not finite[:, 48].any() and finite.sum() == 39 * 48


def test_subnormals_are_kept():
    tiny = np.full((3, 20), 1e-40, np.float32)
    np.testing.assert_array_equal(ukern.matmul(np.eye(3, dtype="f4"), tiny), tiny)


def test_no_depth_gives_the_bias():
    a, b, out = np.ones((3, 0), "f4"), np.ones((0, 5), "f4"), np.full((3, 5), np.nan, "f4")
    assert not ukern.matmul(a, b, out=out).any()
    assert (ukern.matmul(a, ukern.pack(b), bias=[1, 2, 3, 4, 5]) == [1, 2, 3, 4, 5]).all()


def test_two_vectors_give_a_scalar_unless_there_is_an_array_to_fill():
    v, out = np.array([1, 2], "f4"), np.zeros((), "f4")
    assert repr(ukern.matmul(v, v)) == repr(v @ v)
    assert repr(ukern.qmatmul([1, 2], ukern.pack([3, -4]))) == repr(np.int32(-5))
    assert ukern.matmul(v, v, out=out) is out and out == ukern.plan(ukern.matmul, v, v)() == 5


def test_batches_of_any_rank_broadcast():
    a, b = np.ones((3, *[1] * 40, 2, 2), "f4"), np.ones((4, 2, 2), "f4")
    product = ukern.matmul(a, b)
    assert product.shape == (3, *[1] * 39, 4, 2, 2) and (product.ravel() == 2).all()


def test_out_may_be_both_operands():
    a = random_array((90, 90), "f8")
    expected = a @ a
    np.testing.assert_allclose(ukern.matmul(a, a, out=a), expected, atol=1e-12)


@pytest.mark.host
@pytest.mark.parametrize("turned", ["", "a", "b", "c", "abc"])
@pytest.mark.parametrize(
    "shape", [(300, 1400, 700), (3, 1500, 1500), (1500, 1500, 1), (1500, 9, 1500)]
)
def test_large_products_in_any_order_copy_no_operand(shape, turned):
    m, k, n = shape
    a, b, c = (
        random_array(sides[::-1], "f4", i).T if name in turned else random_array(sides, "f4", i)
        for i, (name, sides) in enumerate(zip("abc", [(m, k), (k, n), (m, n)], strict=True))
    )
    plan = check(a, b, c)
    assert plan.workspace_bytes <= 2 * cpu.caches().l2 and len(plan.program.steps) == 1
    bits = c.tobytes()
    for threads in 2, 3, 7:
        assert ukern.matmul(a, b, out=c, threads=threads).tobytes() == bits


def test_a_batch_is_one_step():
    a, b = random_array((3, 1, 50, 5, 7), "f4"), random_array((4, 1, 7, 19), "f4")
    assert len(check(a, b, np.empty((3, 4, 50, 5, 19), "f4"), threads=2).program.steps) == 1
    assert len(check(a[0, 0], random_array((50, 7, 9), "f4"), threads=3).program.steps) == 1


def few_rows(rows, dtype):
    """Batches whose matrices do not follow each other in memory."""
    whole = random_array((3, 5, rows + 2, 24), dtype)
    turned = random_array((3, 5, 24, rows), dtype).mT
    return whole[:, :, :rows], whole[::-1, :, 2:], turned, whole[:, :, :rows].swapaxes(0, 1)


@pytest.mark.parametrize(("columns", "copied"), [(8, False), (300, True)])
def test_few_rows_are_copied_into_one_product_if_the_shared_side_is_wide(columns, copied):
    b = random_array((24, columns), "f4")
    for a in few_rows(3, "f4"):
        assert len(check(a, b).program.steps) == 1 + copied
        assert len(check(a.copy(), b).program.steps) == 1


@pytest.mark.parametrize("packed", [False, True])
def test_a_sliced_batch_is_exact_as_its_rows_pass_the_size_that_is_copied(packed):
    b = random_array((24, 100), "i1")
    right = ukern.pack(b) if packed else b
    for rows in range(1, 12):
        for a in few_rows(rows, "u1"):
            np.testing.assert_array_equal(ukern.qmatmul(a, right), a.astype("i4") @ b)


def test_the_data_flow_follows_the_shape():
    def families(a, b):
        return {kernels.named(name).family for name in ukern.plan(ukern.matmul, a, b).kernels}

    square = random_array((512, 512), "f4")
    assert families(square[:2], square) == {"gemm"}
    assert families(square, square) == {"gemm", "pack"}
    assert families(square, square[0]) == families(square[:2], square.T) == {"dot"}


@pytest.mark.parametrize("columns", [5, 8])
def test_deep_weights_that_would_leave_half_a_vector_idle_are_packed_as_rows(columns):
    a, b = random_array((50, 256), "f4"), random_array((256, columns), "f4")
    packed = ukern.pack(b)
    assert (packed.packing.layout.panels is None) == host().idles_half(4 * columns)
    np.testing.assert_allclose(ukern.matmul(a, packed), a.astype("f8") @ b, atol=1e-4)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i1"])
@pytest.mark.parametrize("shape", [(257, 203), (2, 1, 7, 3), (300,), (0, 4)])
def test_packed_weights_are_a_small_copy_that_unpacks(shape, dtype, side):
    weights = random_array(shape, dtype)
    packed, kept = ukern.pack(weights, side), weights.copy()
    weights[...] = 0
    assert (packed.shape, packed.dtype) == (shape, kept.dtype)
    np.testing.assert_array_equal(packed.unpack(), kept)
    assert packed.nbytes <= 1.1 * kept.nbytes + 64 * 260 * kept.itemsize


def test_packed_float16_is_read_as_float16():
    plan = ukern.plan(ukern.matmul, np.ones((2, 64), "f4"), ukern.pack(np.ones((64, 64), "f2")))
    assert plan.workspace_bytes == 0 and all(
        name.startswith("uk_f16_gemm") for name in plan.kernels
    )


A, B = np.ones((2, 3), "f4"), np.ones((3, 4), "f4")


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "words"),
    [
        (A, B.T, {}, ValueError, r"\(2, 3\) has 3 columns.*\(4, 3\) has 4 rows"),
        (A, np.float32(2), {}, ValueError, "vectors or matrices"),
        (np.stack([A] * 2), np.stack([B] * 3), {}, ValueError, "must broadcast"),
        (A.astype("u1"), B, {}, TypeError, "a must be float.*uint8.*qmatmul"),
        (A, [[1] * 4] * 3, {}, TypeError, "b must be float.*int64"),
        (A, B.astype(complex), {}, TypeError, "b must be float.*complex128"),
        (A, B, {"bias": np.ones(3, "f4")}, ValueError, r"bias has shape \(3,\).*\(2, 4\)"),
        (A.astype(np.dtypes.StringDType()), B, {}, TypeError, "a must be float.*String"),
        (A, B, {"bias": "one"}, TypeError, "bias must be float"),
        (A, B, {"clamp": (1, 0)}, ValueError, "low <= high"),
        (A.astype("f8"), B, {}, TypeError, "out has dtype float32, but the result is float64"),
        (ukern.pack(A), B, {}, ValueError, 'a was packed as the right side.*side="left"'),
    ],
)
def test_bad_arguments_are_named_and_leave_out_alone(a, b, options, error, words):
    out = np.full((2, 4), 7, "f4")
    with pytest.raises(error, match=words):
        ukern.matmul(a, b, out=out, **options)
    assert (out == 7).all()


def test_pack_names_what_it_cannot_take():
    with pytest.raises(TypeError, match="not int32"):
        ukern.pack(np.ones((2, 2), "i4"))
    with pytest.raises(ValueError, match="side must be"):
        ukern.pack(B, "top")
    with pytest.raises(ValueError, match="not a scalar"):
        ukern.pack(np.float32(1))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, ukern.pack])
@pytest.mark.parametrize("m", [1, 30])
def test_an_activation_by_name_follows_the_bias(m, form):
    rng = np.random.default_rng(m)
    a, b, bias = (rng.integers(-2, 3, shape).astype("f4") for shape in ((m, 9), (9, 70), (70,)))
    sums = a @ b + bias
    for name, expected in ("relu", sums.clip(0)), ("hardswish", sums * (sums + 3).clip(0, 6) / 6):
        result = ukern.matmul(a, form(b), bias=bias, activation=name)
        np.testing.assert_allclose(result, expected, rtol=1e-6, atol=1e-6)


def test_float64_takes_only_an_activation_that_is_a_clamp():
    a = np.array([[-1.0, 2.0]])
    assert ukern.matmul(a, np.eye(2), activation="relu").tolist() == [[0, 2]]
    with pytest.raises(TypeError, match="'hardswish' is for sums in float32, not float64"):
        ukern.matmul(a, np.eye(2), activation="hardswish")
