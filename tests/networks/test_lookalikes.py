"""Graphs that differ from a pattern's usual form in one detail, which a rewrite must not lose."""

import pytest
from small_models import check, conv, floats, model


def attention(w, x, softmax="Softmax"):
    scores = w("Div", w("MatMul", x, w("Transpose", x, perm=(0, 1, 3, 2))), 8.0)
    return w("MatMul", w(softmax, scores, axis=3), x)


def rotation_of_overlapping_slices(w, x):
    first, second = (w("Slice", x, [start], [start + 3], [3]) for start in (1, 3))
    turned = w("Concat", w("Neg", second), first, axis=-1)
    return w("Add", w("Mul", x, floats(6, 6)), w("Mul", turned, floats(6, 6, seed=1)))


def gain_after_a_bias(w, x):
    d = w("Sub", x, w("ReduceMean", x, [-1]))
    y = w("Div", d, w("Sqrt", w("Add", w("ReduceMean", w("Mul", d, d), [-1]), 1e-5)))
    return w("Mul", w("Add", y, floats(6)), floats(6, seed=1))


def ramp_from_below_zero(w, x):
    return w("Div", w("Clip", w("Add", x, 3.0), -1.0, 6.0), 6.0)


def two_transposes(w, x):
    return w("Transpose", w("Transpose", x, perm=(0, 1, 3, 2)), perm=(0, 2, 1, 3))


def padding_of_ones(w, x):
    return conv(w, w("Pad", x, [0, 0, 1, 1, 0, 0, 1, 1], 1.0))


LOOKALIKES = {
    "attention with a divisor": attention,
    "attention with a logarithm": lambda w, x: attention(w, x, "LogSoftmax"),
    "a rotation of overlapping slices": rotation_of_overlapping_slices,
    "a gain after a bias": gain_after_a_bias,
    "a ramp from below zero": ramp_from_below_zero,
    "padding of ones": padding_of_ones,
    "transposes that do not commute": two_transposes,
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_the_result_is_the_files(name):
    check(model(LOOKALIKES[name]), floats(1, 4, 6, 6) * 4)
