"""Files in float16 and bfloat16: weights keep their 16 bits, and all else is float32."""

import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

import ukern
from ukern.harness.operators.networks.description import Description, Step
from ukern.harness.operators.networks.reference import evaluate
from ukern.networks.tensors import Port

HALVES = {"float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}


def load(text, type="float16", **constants):
    """`T` in the text stands for the type, in which the constants are stored."""
    text = text.replace("T[", f"{type}[").replace("=T>", f"={HALVES.get(type)}>")
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 22]> g {text}')
    dtype = helper.tensor_dtype_to_np_dtype(HALVES.get(type, TensorProto.FLOAT))
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
    return ukern.load(model)


def exact(*shape):
    """In every float type."""
    return np.random.default_rng(len(shape)).integers(-64, 64, shape) / 64


@pytest.mark.parametrize("type", HALVES)
def test_intermediates_neither_overflow_nor_round(type):
    text = "(T[1,2] x) => (T[1,1] y) { p = MatMul(x, w)\n q = Cast<to=T>(p)\n y = Div(q, d) }"
    model = load(text, type, w=[[256], [256]], d=1024)
    x = np.full((1, 2), 256, model.inputs[0].dtype)
    for given in x, x.astype("f4"), [[256, 256]]:
        np.testing.assert_array_equal(model(given), np.array([[128]], x.dtype), strict=True)


@pytest.mark.parametrize("cast", ["Cast<to=T>(x)", "CastLike(x, like)", "CastLike(x, made)"])
def test_a_cast_to_float16_rounds(cast):
    text = f"(float[3] x, T[1] like) => (float[3] y) {{ made = Relu(like)\n h = {cast}\n"
    model = load(text + "y = Cast<to=1>(h) }")
    assert model([1 + 2**-11, 2051, 1e5], [0]).tolist() == [1, 2052, np.inf]


LAYERS = {
    "dense": ((5, 96), (96, 80), "p = MatMul(h, w)\n q = Mul(p, eighth)\n r = Add(q, eighth)"),
    "one row": ((1, 96), (80, 96), "r = Gemm<transB=1>(h, w)"),
    "pointwise": ((1, 64, 7, 9), (48, 64, 1, 1), "r = Conv(h, w)"),
    "strided": ((2, 32, 9, 9), (48, 32, 3, 3), "r = Conv<strides=[2,2], pads=[1,1,1,1]>(h, w)"),
    "padded": ((1, 32, 4, 9), (32, 32, 5, 5), "r = Conv<pads=[2,2,2,2]>(h, w)"),
    "groups": ((1, 64, 6, 6), (64, 32, 2, 2), "r = Conv<group=2>(h, w)"),
    "depthwise": ((1, 16, 6, 6), (16, 1, 3, 3), "r = Conv<group=16>(h, w)"),
    "winograd": ((1, 32, 12, 12), (32, 32, 3, 3), "r = Conv(h, w)"),
}


@pytest.mark.parametrize("type", HALVES)
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_give_float32s_answer_from_half_the_bytes(type, layer):
    x, w, body = LAYERS[layer]
    text = f"(T{list(x)} h) => (float[{','.join('?' * len(x))}] y) {{ {body}\n y = Cast<to=1>(r) }}"
    half, whole = (load(text, t, w=exact(*w), eighth=0.125) for t in (type, "float"))
    x = np.random.default_rng(0).random(x, "f4")
    for model in half, pickle.loads(pickle.dumps(half)):
        np.testing.assert_allclose(model(x), whole(x), atol=1e-4)
        assert layer in ("depthwise", "winograd") or model.nbytes < 0.55 * whole.nbytes


def test_a_scale_that_weights_cannot_absorb_exactly_is_applied_after_them():
    text = "(T[1,64] x) => (float[1,64] y) { p = MatMul(x, w)\n q = Mul(p, s)\n y = Cast<to=1>(q) }"
    model = load(text, w=(w := exact(64, 64)), s=0.3)
    np.testing.assert_allclose(model(np.ones((1, 64)))[0], w.sum(0) * np.float16(0.3), rtol=1e-6)
    assert model.nbytes < 3 * w.size


@pytest.mark.parametrize("type", HALVES)
def test_an_embedding_table_keeps_its_16_bits(type):
    model = load("(int64[3] i) => (T[3,8] y) { y = Gather(table, i) }", type, table=exact(100, 8))
    np.testing.assert_array_equal(model([5, -1, 0]).astype("f4"), exact(100, 8)[[5, -1, 0]])
    assert model.nbytes == 1600


def test_the_harness_holds_such_a_file_to_float32s_answer():
    steps = [Step("Mul", ("x", "x"), ("p",), {}), Step("Div", ("p", "d"), ("y",), {})]
    x, d = np.float16([256]), np.float16([1024])
    (y,), tolerance = evaluate(
        Description(21, steps, {"d": d}, [Port("x", (1,), x.dtype)], ["y"]), [x]
    )
    assert (y.tolist(), tolerance) == ([64], 1 / 8)
