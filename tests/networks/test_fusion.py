"""What runs as one step, and dense layers as plain products."""

import numpy as np
import pytest
from small_models import IMAGE, check, conv, floats, model, quantised_conv, rounded

import ukern


def steps(nodes, shape=IMAGE, opset=19):
    """Those that compute, as against copies and conversions to and from 8 bits."""
    x = floats(*shape) * 4
    plan = ukern.plan(check(model(nodes, shape, opset), x), x, threads=1)
    families = [step.kernels[-1].family for step in plan.program.steps if step.kernels]
    return sum(family not in ("copy", "shuffle", "transpose", "quantise") for family in families)


def quantised_dense(w, x, depth, out, zero=0):
    values = (floats(depth, out) * 127).astype(np.int8)
    return w("MatMul", x, w("DequantizeLinear", values, 1 / 256, np.int8(zero)))


def silu(w, x):
    return w("Mul", x, w("Sigmoid", x))


def quantised_silu(w, x):
    y = rounded(w, quantised_conv(w, rounded(w, x)))
    return rounded(w, w("Mul", y, rounded(w, w("Sigmoid", y))))


def clamped_sum(w, x):
    return rounded(w, w("Relu", w("Add", rounded(w, x), rounded(w, x, 1 / 8))))


@pytest.mark.parametrize(
    ("nodes", "count"),
    [
        (lambda w, x: w("Relu", conv(w, x)), 1),
        (lambda w, x: w("HardSwish", conv(w, x)), 1),
        (lambda w, x: w("Tanh", conv(w, x)), 1),
        (lambda w, x: silu(w, conv(w, x)), 1),
        (lambda w, x: silu(w, w("Add", conv(w, x), conv(w, x))), 2),
        (lambda w, x: silu(w, w("MatMul", x, floats(6, 6))), 1),
        (lambda w, x: silu(w, quantised_conv(w, rounded(w, x))), 1),
        (lambda w, x: rounded(w, silu(w, rounded(w, quantised_conv(w, rounded(w, x))))), 1),
        (quantised_silu, 1),
        (lambda w, x: w("Clip", w("Add", conv(w, x), conv(w, x)), -1.0, 1.0), 2),
        (lambda w, x: w("HardSwish", w("Relu", conv(w, x))), 2),
        (lambda w, x: w("Add", w("Relu", y := conv(w, x)), y), 3),
        (lambda w, x: w("Relu", w("Add", x, x)), 1),
        (lambda w, x: w("Relu", w("Sub", floats(3, 1, 1, 1), x)), 1),
        (lambda w, x: w("Relu", w("Add", w("MatMul", x, floats(6, 6)), x)), 1),
        (lambda w, x: rounded(w, w("Relu", quantised_conv(w, rounded(w, x)))), 1),
        (
            lambda w, x: rounded(
                w, w("Sigmoid", rounded(w, quantised_dense(w, rounded(w, x), 6, 9)))
            ),
            1,
        ),
        (clamped_sum, 1),
    ],
)
def test_activations_residuals_and_tables_join_the_step_that_only_they_use(nodes, count):
    assert steps(nodes) == count


def test_a_step_from_one_to_zero_is_not_taken_for_a_clamp():
    def nodes(w, x):
        y = rounded(w, quantised_conv(w, rounded(w, x)), 1.0, 0)
        return rounded(w, w("Relu", w("Sub", 1.0, y)), 1.0, 0)

    check(model(nodes))


@pytest.mark.parametrize("shape", [(7,), (1, 16), (33, 7), (2, 3, 16), (2, 1, 3, 2, 5), (5, 1)])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("zero", [None, 0, 5])
def test_a_dense_layer_takes_any_rank_and_layout(shape, turned, zero):
    def nodes(w, x):
        if zero is None:
            y = w("HardSwish", w("MatMul", x, floats(shape[-1], 19)))
        else:
            y = rounded(w, quantised_dense(w, rounded(w, x), shape[-1], 19, zero))
        return w("Transpose", y) if turned else y

    check(model(nodes, shape), np.array(floats(*shape) * 4, order="F" if turned else "C"))


@pytest.mark.parametrize(
    ("operator", "attrs", "count"),
    [
        ("Gelu", {}, 1),
        ("Gelu", {"approximate": "tanh"}, 1),
        ("Swish", {}, 1),
        ("Swish", {"alpha": 1.702}, 1),
    ],
)
def test_onnx_s_own_gated_activations_join_a_layer(operator, attrs, count):
    assert steps(lambda w, x: w(operator, conv(w, x), **attrs), opset=24) == count


def test_an_unknown_form_of_gelu_is_refused():
    with pytest.raises(ValueError, match="approximate must be 'none' or 'tanh', not 'fast'"):
        ukern.load(model(lambda w, x: w("Gelu", x, approximate="fast"), opset=20))
