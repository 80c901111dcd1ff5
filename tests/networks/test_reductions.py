"""The Reduce family, indices of extremes, running sums and the rare normalisations."""

import numpy as np
import pytest
from small_models import assert_close, check, floats, model

import ukern

FAMILY = "L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"


def run(build, x, opset=19, out=None):
    return ukern.load(model(build, x.shape, opset, x.dtype, out or x.dtype))(x)


@pytest.mark.parametrize("function", FAMILY)
def test_reductions_take_any_axes_and_strides(function):
    x = floats(3, 5, 2, 18)[:, ::-1].transpose(2, 0, 3, 1)
    for axes, keepdims in ([0], 1), ([-2], 0), ([1, 3], 0), ([0, 2, 3], 1), ([3, 2, 1, 0], 1):
        op = f"Reduce{function}"
        check(model(lambda w, x: w(op, x, axes, keepdims=keepdims), x.shape), x)  # noqa: B023


@pytest.mark.parametrize("shape", [(1, 1 << 20), (1 << 17, 8)])
def test_long_sums_stay_accurate(shape):
    x, axis = np.full(shape, 0.1, "f4"), int(np.argmax(shape))
    total = run(lambda w, x: w("ReduceSum", x, [axis]), x)
    np.testing.assert_allclose(total, float(x[0, 0]) * max(shape), rtol=2e-6)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8", "?"])
def test_integers_and_bool_keep_their_type_and_limits(dtype):
    limits = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.array([[limits[0], 1], [limits[1], 0], [limits[0], 0]], dtype)
    for name, expected in ("Max", x.max(1)), ("Min", x.min(1)):
        result = run(lambda w, x: w(f"Reduce{name}", x, [1], keepdims=0), x, 20)  # noqa: B023
        np.testing.assert_array_equal(result, expected, strict=True)
    assert run(lambda w, x: w("ReduceMax", x, [1]), x[:1, :0], 20) == limits[0]


def test_an_integer_mean_is_truncated_and_does_not_wrap():
    x = np.array([[-7, 0], [2**31 - 1] * 2], "i4")
    assert run(lambda w, x: w("ReduceMean", x, [1]), x).tolist() == [[-3], [2**31 - 1]]


def test_extremes_pass_nan_and_log_sum_exp_passes_infinities():
    inf = np.inf
    x = np.array([[1, np.nan, 2], [-inf, -inf, -inf], [0, inf, 1], [1000, 1000, -inf]], "f4")
    np.testing.assert_array_equal(run(lambda w, x: w("ReduceMax", x, [1], keepdims=0), x), x.max(1))
    result = run(lambda w, x: w("ReduceLogSumExp", x, [1], keepdims=0), x)
    assert_close(result, np.array([np.nan, -inf, inf, 1000 + np.log(2)], "f4"))


@pytest.mark.parametrize(("last", "expected"), [(0, [1, 0]), (1, [2, 2])])
def test_ties_go_to_the_first_or_the_last(last, expected):
    x = np.array([[1, 5, 5], [-np.inf] * 3], "f4")
    attrs = {"axis": 1, "keepdims": 0, "select_last_index": last}
    assert run(lambda w, x: w("ArgMax", x, **attrs), x, out="i8").tolist() == expected


@pytest.mark.parametrize(
    "build",
    [
        lambda w, x: w("Sub", x, w("ReduceMax", x, [0])),
        lambda w, x: w("CumSum", x, np.array(0), reverse=1, exclusive=1),
        lambda w, x: w("LogSoftmax", x, axis=0),
        lambda w, x: w("LayerNormalization", x, np.ones(1, "f4"), axis=0),
    ],
)
def test_a_batch_is_not_cut_along_an_axis_that_is_reduced(build):
    x = floats(4, 1 << 17)
    check(model(build, x.shape), x)


def test_a_line_of_zeros_has_no_direction():
    x = np.array([[3, 4], [0, 0]], "f4")
    assert_close(run(lambda w, x: w("LpNormalization", x), x), np.array([[0.6, 0.8], [0, 0]], "f4"))


def test_an_lp_pool_that_hangs_over_the_edge_sums_what_it_covers():
    x = np.array([[[3, 4, 7]]], "f4")
    result = run(lambda w, x: w("LpPool", x, kernel_shape=[2], strides=[2], ceil_mode=1), x)
    assert_close(result, np.array([[[5, 7]]], "f4"))
