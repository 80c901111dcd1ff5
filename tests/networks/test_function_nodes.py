"""The float functions as nodes of a model, and the patterns that spell them out."""

from itertools import permutations
from math import pi, sqrt

import numpy as np
import pytest
from small_models import IMAGE, assert_close, check, conv, floats, model, rounded
from test_fusion import steps
from test_passes import after, names

import ukern
from ukern.networks.bounds import DEFAULT_MAX_BYTES
from ukern.networks.onnx.importer import read
from ukern.networks.operators.unary import FUNCTIONS
from ukern.networks.passes import optimise


def optimised(proto):
    return names(optimise(read(proto, DEFAULT_MAX_BYTES)))


def run(nodes, x, opset=29):
    x = np.asarray(x, "f4")
    return ukern.load(model(nodes, x.shape, opset))(x)


ERF_GATES = [
    lambda w, x: w("Add", w("Erf", w("Div", x, sqrt(2))), 1.0),
    lambda w, x: w("Add", 1.0, w("Erf", w("Mul", sqrt(0.5), x))),
    lambda w, x: w("Sub", 1.0, w("Erf", w("Mul", w("Neg", x), sqrt(0.5)))),
]
CUBICS = [
    lambda w, x: w("Add", x, w("Mul", w("Pow", x, 3.0), 0.044715)),
    lambda w, x: w("Add", x, w("Mul", w("Pow", x, np.int64(3)), 0.044715)),
    lambda w, x: w("Add", w("Mul", 0.044715, w("Mul", x, w("Mul", x, x))), x),
    lambda w, x: w("Mul", x, w("Add", 1.0, w("Mul", w("Mul", x, 0.044715), x))),
]
TANH_GATES = [
    lambda w, x, cubic=cubic: w("Add", w("Tanh", w("Mul", cubic(w, x), sqrt(2 / pi))), 1.0)
    for cubic in CUBICS
]


def gelu(w, x, gate=ERF_GATES[0]):
    return w("Mul", w("Mul", x, gate(w, x)), 0.5)


@pytest.mark.parametrize("gate", ERF_GATES + TANH_GATES)
def test_gelu_is_found_in_any_order_of_its_factors(gate):
    name = "GeluErf" if gate in ERF_GATES else "GeluTanh"
    for order in permutations(range(3)):

        def nodes(w, x, order=order):
            x = w("Add", w("Mul", x, 0.5), 0.25)  # arithmetic that is not the GELU's
            a, b, c = ((x, 0.5, gate(w, x))[i] for i in order)
            return w("Mul", w("Mul", a, b), c)

        assert after(nodes, "find_gelus") == f"Mul Add {name}"


def test_gelu_is_found_with_its_half_distributed():
    def nodes(w, x):
        half = w("Div", x, 2.0)
        return w("Add", half, w("Mul", half, w("Erf", w("Div", x, sqrt(2)))))

    assert after(nodes, "find_gelus") == "GeluErf"


def test_gelu_is_found_as_keras_writes_it():
    def nodes(w, x):
        return w("Mul", w("Mul", 0.5, x), w("Erfc", w("Mul", w("Neg", x), sqrt(0.5))))

    assert optimised(model(nodes)) == "GeluErf"
    assert_close(run(lambda w, x: w("Erfc", x), [0, 1]), np.float32([1, 0.1572992]))


@pytest.mark.parametrize(("gate", "value"), [(ERF_GATES[0], -0.158655), (TANH_GATES[0], -0.158808)])
def test_each_form_of_gelu_keeps_its_values(gate, value):
    result = run(lambda w, x: gelu(w, x, gate), [-2000, -1, 2000])
    np.testing.assert_allclose(result, [0, value, 2000], atol=1e-6)


@pytest.mark.parametrize(
    "gate",
    [
        lambda w, x: w("Add", w("Erf", w("Div", x, 1.4142)), 1.0),
        lambda w, x: w("Add", w("Erf", w("Div", x, sqrt(2))), 1.00001),
        lambda w, x: w("Add", w("Erf", w("Div", w("Abs", x), sqrt(2))), 1.0),
        lambda w, x: w("Add", w("Tanh", w("Div", x, sqrt(2))), 1.0),
        lambda w, x: w("Add", w("Tanh", w("Mul", CUBICS[0](w, x), 0.7979)), 1.0),
        lambda w, x: w("Add", w("Erf", w("Div", x, sqrt(2))), np.ones((1,) * 5, "f4")),
    ],
)
def test_what_is_nearly_gelu_stays_as_it_is(gate):
    assert "Gelu" not in after(lambda w, x: gelu(w, x, gate), "squeeze_scalars", "find_gelus")


def test_a_gelu_whose_middle_is_an_output_stays_as_it_is():
    def nodes(w, x):
        gate = ERF_GATES[0](w, x)
        return [gelu(w, x, lambda *_: gate), gate]

    assert optimised(model(nodes)) == "Div Erf Add Mul Mul"


def test_the_tails_of_functions_are_their_limits():
    assert run(lambda w, x: w("Erf", x), [-100, 100]).tolist() == [-1, 1]
    assert run(lambda w, x: w("Exp", x), [-np.inf, 0, 100]).tolist() == [0, 1, np.inf]


ACTIVATIONS = [
    gelu,
    lambda w, x: w("LeakyRelu", x, alpha=0.1),
    lambda w, x: w("PRelu", x, np.float32([-1.5])),
    lambda w, x: w("Mul", x, w("Tanh", w("Softplus", x))),
    lambda w, x: w("Mul", x, w("Sigmoid", w("Mul", x, 1.702))),
]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "layer",
    [conv, lambda w, x: conv(w, x, group=4), lambda w, x: w("MatMul", x, floats(IMAGE[-1], 5))],
)
def test_an_activation_fuses_into_the_layer_before_it(layer, activation):
    assert steps(lambda w, x: activation(w, layer(w, x))) == 1


def test_a_swish_too_gentle_for_the_kernel_stays_spelled_out():
    proto = model(lambda w, x: w("Mul", x, w("Sigmoid", w("Mul", x, 0.01))))
    check(proto, floats(*IMAGE) * 1000)


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5])
def test_a_constant_exponent_gives_what_pow_does(exponent):
    x = np.float32([-np.inf, -2.5, -0.0, 0, 1e-40, 1e-20, 0.3, 7, 1e20, np.inf, np.nan])
    with np.errstate(all="ignore"):
        exact = np.power(x, np.full(x.shape, exponent, float)).astype("f4")
    result = run(lambda w, x: w("Pow", x, np.float32([exponent])), x)
    np.testing.assert_allclose(result, exact, rtol=4e-7, atol=3e-45)


@pytest.mark.parametrize(
    "nodes",
    [
        lambda w, x: w("PRelu", conv(w, x), floats(4, 1, 1)),
        lambda w, x: w("PRelu", x, conv(w, x)),
        lambda w, x: w("Pow", 1.5, conv(w, x)),
        lambda w, x: w("Pow", w("Abs", x), w("Sigmoid", x)),
    ],
)
def test_either_operand_may_come_from_a_layer(nodes):
    check(model(nodes))


@pytest.mark.parametrize("function", [name for name, row in FUNCTIONS.items() if row.kernel])
def test_a_function_between_bytes_is_a_table_of_what_its_kernel_gives(function):
    def nodes(w, x):
        return w(function, rounded(w, x, 1 / 256, 0))

    x = np.arange(1, 256, dtype="f4") / 256
    if function != "Acosh":  # which has no value below 1
        exact = run(nodes, x)
        table = run(lambda w, x: rounded(w, nodes(w, x), 1 / 32), x)
        np.testing.assert_allclose(table, np.clip(exact, -4, 127 / 32), atol=1 / 64 + 1e-6)
    left = optimised(model(lambda w, x: rounded(w, nodes(w, x), 1 / 32), opset=29))
    assert left == "Quantise Lookup Dequantise"


BIAS = floats(IMAGE[-1])


@pytest.mark.parametrize(
    ("name", "inputs", "spelled"),
    [
        ("Gelu", (), gelu),
        ("BiasGelu", (BIAS,), lambda w, x: gelu(w, w("Add", x, BIAS))),
        ("FastGelu", (), lambda w, x: gelu(w, x, TANH_GATES[0])),
        ("FastGelu", (BIAS,), lambda w, x: gelu(w, w("Add", x, BIAS), TANH_GATES[0])),
        ("QuickGelu", (), ACTIVATIONS[-1]),
    ],
)
def test_onnx_runtimes_own_gelus_are_read(name, inputs, spelled):
    x = floats(*IMAGE) * 4
    result = run(lambda w, x: w(f"com.microsoft.{name}", x, *inputs), x)
    np.testing.assert_array_equal(result, run(spelled, x))


def test_a_quantised_leaky_relu_is_read():
    def nodes(w, x):
        quant = 0.5, np.uint8(100)
        y = w("QuantizeLinear", x, *quant)
        y = w("com.microsoft.QLinearLeakyRelu", y, *quant, *quant, alpha=0.25)
        return w("DequantizeLinear", y, *quant)

    assert run(nodes, [-8, 3]).tolist() == [-2, 3]


def test_powers_of_integers_are_exact():
    x, y = np.int64([3, -2, -1, 1, 5, 0, 0]), np.int32([39, 3, -3, -2, -1, 0, -1])
    loaded = ukern.load(model(lambda w, x: w("Pow", x, y), x.shape, dtype="i8", out="i8"))
    assert loaded(x).tolist() == [3**39, -8, -1, 1, 0, 1, 0]
