"""Local functions, the standard's own definitions, and the branches of If."""

import numpy as np
import onnx.parser
import pytest
from small_models import assert_close, check, floats, model

import ukern

X = floats(2, 3)
HEADER = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'


def parsed(body, *functions, shape="2, 3", opset=18):
    header = f'<domain: "my", opset_import: ["": {opset}, "my": 1]>'
    graph = f"g (float[{shape}] x) => (float[] y) {{ {body} }}"
    return onnx.parser.parse_model(HEADER + graph + "".join(header + f for f in functions))


SCALE = """Scale <by: float = 2.0> (x) => (y) {
    t = Constant <value_float: float = @by> ()  y = Mul(x, t) }"""
TWICE = """Twice <first> (x) => (y, same) {
    t = my.Scale <by: float = @first> (x)  y = my.Scale(t)  same = Identity(x) }"""


@pytest.mark.parametrize(
    ("body", "factor"),
    [
        ("y = my.Scale(x)", 2),
        ("t = my.Scale <by = 3.0> (x)  y = my.Scale <by = 5.0> (t)", 15),
        ("y = my.Twice <first = 3.0> (x)", 6),
        ("t, u = my.Twice(x)  y = Add(t, u)", 5),
    ],
)
def test_functions_nest_with_their_attributes_and_defaults(body, factor):
    proto = parsed(body, SCALE, TWICE)
    before = proto.SerializeToString()
    assert_close(ukern.load(proto)(X), X * factor)
    assert proto.SerializeToString() == before


def test_a_function_may_lack_inputs_pass_one_on_and_hold_what_no_output_needs():
    function = "F (x, low, high) => (y, x, z) { y = Clip(x, low, high)  z = NonZero(x) }"
    body = 'h = Constant <value_float = 0.25> ()  t, u, v = my.F(x, "", h)  y = Add(t, u)'
    assert_close(ukern.load(parsed(body, function))(X), np.minimum(X, 0.25) + X)


def chain(depth, calls):
    for i in range(depth):
        steps = " ".join(f"t{j + 1} = my.F{i + 1}(t{j})" for j in range(calls))
        yield f"F{i} (t0) => (t{calls}) {{ {steps} }}"
    yield f"F{depth} (x) => (y) {{ y = Relu(x) }}"


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F0 (x) => (y) { y = my.F0(x) }"], "'F0' calls itself"),
        (list(chain(40, 1)), "more than 32 deep"),
        (list(chain(30, 4)), "more than 100,000 nodes"),
    ],
)
def test_functions_that_would_never_end_are_refused(functions, message):
    with pytest.raises(ValueError, match=message):
        ukern.load(parsed("y = my.F0(x)", *functions))


def test_a_functions_opset_may_differ_only_where_its_operators_do_not():
    assert_close(ukern.load(parsed("y = my.Scale(x)", SCALE, opset=17))(X), 2 * X)
    with pytest.raises(ValueError, match="opset 11, whose Softmax"):
        ukern.load(parsed("y = my.F(x)", "F (x) => (y) { y = Softmax(x) }", opset=11))


def test_the_standard_domain_may_be_spelled_out():
    proto = parsed("c = Constant <value_float = 2.0> ()  d = Add(c, c)  y = Mul(x, d)")
    for named in proto.opset_import[0], *proto.graph.node:
        named.domain = "ai.onnx"
    assert_close(ukern.load(proto)(X), 4 * X)
    assert proto.graph.node[0].domain == "ai.onnx"


def test_an_operator_with_no_class_runs_as_the_standard_defines_it():
    body = "s = Constant <value_ints = [4, 1]> ()  y = CenterCropPad(x, s)"
    assert_close(ukern.load(parsed(body))(X), np.pad(X[:, 1:2], ((1, 1), (0, 0))))


def test_a_definition_that_cannot_run_is_refused_under_its_operators_name():
    with pytest.raises(ValueError, match=r"Bernoulli: .*RandomUniformLike.* \(1: 'y'\)"):
        ukern.load(parsed("y = Bernoulli(x)"))


SQUEEZE = """
    s = Shape <start = 1> (x)  one = Constant <value_ints = [1]> ()  c = Equal(s, one)
    y = If(c) <then_branch = a () => (float[] t) { t = Squeeze(x, one) },
               else_branch = b () => (float[] t) { t = Identity(x) }>"""


@pytest.mark.parametrize("shape", ["2, 3", "2, 1", "n, 3", "n, 1"])
@pytest.mark.parametrize("inside", [False, True], ids=["graph", "function"])
def test_an_if_on_a_fixed_size_takes_its_branch(shape, inside):
    parts = ["y = my.F(x)", f"F (x) => (y) {{ {SQUEEZE} }}"] if inside else [SQUEEZE]
    x = X[:, : int(shape[-1])]
    assert_close(ukern.load(parsed(*parts, shape=shape))(x), x.squeeze())


def test_an_if_on_a_free_size_refuses_the_sizes_of_its_other_branch():
    loaded = ukern.load(parsed(SQUEEZE, shape="2, n"))
    assert_close(loaded(X), X)
    with pytest.raises(ValueError, match=r"If 'y' .* other branch"):
        loaded(X[:, :1])


def test_an_if_on_a_constant_reads_only_its_branch():
    body = """c = Constant <value = bool {0}> ()
        y = If(c) <then_branch = a () => (float[] t) { t = Det(x) },
                   else_branch = b () => (float[] t) <float k = {3}> { t = Mul(x, k) }>"""
    assert_close(ukern.load(parsed(body))(X), 3 * X)


def test_an_if_on_data_is_refused_as_control_flow():
    body = """c = Cast <to = 9> (x)
        y = If(c) <then_branch = a () => (float[] t) { t = Relu(x) },
                   else_branch = b () => (float[] t) { t = Identity(x) }>"""
    with pytest.raises(ValueError, match="If: its condition depends on data, and control flow"):
        ukern.load(parsed(body, shape="1"))


@pytest.mark.parametrize("training", [False, True])
def test_weights_standardised_by_their_own_statistics_fold(training):
    weight, gain = floats(5, 4, 3, 3) + 9, floats(5)

    def nodes(w, x):
        given = [f(weight, (1, 2, 3)) * (not training) for f in (np.mean, np.var)]
        operands = weight.reshape(1, 5, 36), gain, 0 * gain, *given
        rows, *_ = w.several(
            1 + 2 * training, "BatchNormalization", *operands, training_mode=training
        )
        return w("Conv", x, w("Reshape", rows, weight.shape))

    rows = weight.reshape(5, 36).astype(float)
    rows = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)
    x = floats(1, 4, 3, 3) / 8
    assert_close(ukern.load(model(nodes, x.shape))(x).ravel(), np.float32(rows @ x.ravel() * gain))


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_volume_pools_along_each_of_its_axes(op):
    window = {"kernel_shape": [2, 3, 1], "strides": [2, 1, 3], "pads": [1, 0, 0, 0, 2, 0]}
    x = floats(2, 3, 5, 4, 7)
    check(model(lambda w, x: w(op, x, **window), x.shape), x)


@pytest.mark.parametrize(("axis", "dtype"), [(1, "u1"), (-3, "i1")])
def test_data_may_have_a_scale_for_each_channel(axis, dtype):
    def nodes(w, x):
        quant = np.float32([1, 1 / 4, 1 / 64, 1 / 512]), np.array([0, 5, 100, 127], dtype)
        return w("DequantizeLinear", w("QuantizeLinear", x, *quant, axis=axis), *quant, axis=axis)

    check(model(nodes))
