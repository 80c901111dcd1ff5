"""qmatmul's scales and zero points are operands: new ones need no new program."""

import sys

import numpy as np
import pytest

import ukern
from ukern import Quant
from ukern.calls import PROGRAMS

RNG = np.random.default_rng(0)
A, B = RNG.integers(0, 256, (70, 37), "u1"), RNG.integers(-128, 128, (37, 45), "i1")


def expected(a, p, q, out=None, dtype="u1"):
    sums = (a.astype(int) - p.zero_points[:, None]) @ (B.astype(int) - q.zero_points)
    ratios = p.scales[:, None] * q.scales
    if out is None:
        return np.float32(sums) * ratios
    steps, limits = np.rint(np.float32(sums) * (ratios / out.scales)), np.iinfo(dtype)
    return (steps + out.zero_point).clip(limits.min, limits.max).astype(dtype)


def drawn(zero, count=None):
    return Quant(RNG.uniform(0.01, 0.02, count), zero)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(None, None), (None, 45), (70, None), (70, 45)])
def test_each_call_gets_its_own_and_the_caches_stay_small(packed, rows, columns):
    b = ukern.pack(B) if packed else B
    PROGRAMS.clear()
    for zero in range(256):
        p, q, out = drawn(zero, rows), drawn(zero % 3 * 40 - 40, columns), drawn(255 - zero)
        np.testing.assert_array_equal(ukern.qmatmul(A, b, p, q), expected(A, p, q))
        np.testing.assert_array_equal(ukern.qmatmul(A, b, p, q, out), expected(A, p, q, out))
    assert len(PROGRAMS) < 32 and len(PROGRAMS.repeats) < 64


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_packing_may_change_an_operands_type(dtype):
    a, b, low = A.view(dtype), B.view(dtype), np.iinfo(dtype).min
    for p, q in (low, low + 128), (low + 128, low), (low + 5, low + 200), (low + 9, low + 201):
        sums = (a.astype(int) - p) @ (b.astype(int) - q)
        for sides in (ukern.pack(a, "left"), b), (a, ukern.pack(b)):
            np.testing.assert_array_equal(ukern.qmatmul(*sides, p, q), sums)


def test_a_large_ratio_after_a_small_one_still_saturates():
    b, p, q = ukern.pack(B), Quant(1.0, 3), Quant(1.0)
    for scale in 1e3, 1e-9, 2e3, 1e-30:
        out = Quant(scale, 7)
        np.testing.assert_array_equal(ukern.qmatmul(A, b, p, q, out), expected(A, p, q, out))


def test_python_does_not_run():
    first, second, calls = drawn(5), drawn(9), []
    ukern.qmatmul(A, B, first, first)
    ukern.qmatmul(A, B, first, second)
    third, fourth = drawn(77), drawn(1)
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    result = ukern.qmatmul(A, B, third, fourth)
    sys.setprofile(None)
    assert calls == []
    np.testing.assert_array_equal(result, expected(A, third, fourth))


def test_a_good_call_does_not_let_a_bad_one_through():
    ukern.qmatmul(A, B, drawn(5), drawn(5))
    with pytest.raises(ValueError, match="a_quant has zero point -5, outside uint8"):
        ukern.qmatmul(A, B, drawn(-5), drawn(5))
    with pytest.raises(ValueError, match="b_quant has zero point 200, outside int8"):
        ukern.qmatmul(A, B, drawn(5), drawn(200))
    a, b = np.zeros((1, 60_000), "u1"), np.zeros((60_000, 1), "i1")
    for depth in *range(32_990, 33_060, 7), 60_000:
        ukern.qmatmul(a[:, :depth], b[:depth], drawn(127), drawn(1))
    with pytest.raises(ValueError, match="could pass int32"):
        ukern.qmatmul(a, b, drawn(1), drawn(127))


@pytest.mark.parametrize("real", [float, np.float32, np.float64])
def test_plain_numbers_make_the_same_quant_as_vectors(real):
    for scale in 0.1, 1e-37, 1.1e-37, 9e37, 3e38:
        assert Quant(real(scale), np.uint8(200)) == Quant([real(scale)], [200])


@pytest.mark.parametrize("scale", [2, 2**24 + 1, np.uint8(3), np.int64(5)])
def test_a_whole_scale_needs_no_arrays_to_be_checked(scale, monkeypatch):
    expected = Quant([scale], [200])
    monkeypatch.delattr("ukern.quant._checked")
    assert Quant(scale, 200) == expected
