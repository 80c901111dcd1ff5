"""MatMulNBits, its standard spelling and GatherBlockQuantized, against known values and ONNX Runtime."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from small_models import answer, assert_close, floats, model

import ukern
from ukern.harness.operators.networks.draws.blockwise import matmul_nbits
from ukern.steps.products.codes import Codes, quantised

MICROSOFT = {"domain": "com.microsoft"}


def by_onnx_runtime(proto, x):
    session = pytest.importorskip("onnxruntime").InferenceSession(proto.SerializeToString())
    return session.run(None, {"x": x})[0]


def product(weights, shape=("m", "k"), dtype="f4", **attrs):
    return model(lambda w, x: matmul_nbits(w, x, weights, **attrs), shape, dtype=dtype, out=dtype)


def families(loaded, x):
    return [step.kernels[-1].family for step in ukern.plan(loaded, x).program.steps]


def nines(k, n, block, zeros=None):
    blocks = n, -(-k // block)
    return Codes(k, 4, np.full((*blocks, block // 2), 0x99, "u1"), np.ones(blocks, "f4"), zeros)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("rows", [1, 20])
def test_unusual_blocks(level, rows):
    long = ukern.load(product(nines(512, 1, 512), accuracy_level=level))
    assert_close(long(np.ones((rows, 512), "f4")), np.full((rows, 1), 512, "f4"))
    zeros = np.array([[1, 2, 3], [4, 5, 6]], "u1")
    ragged = ukern.load(product(nines(40, 2, 16, zeros), accuracy_level=level))
    assert_close(ragged(np.ones((rows, 40), "f4")), np.full((rows, 2), [288, 168], "f4"))


@pytest.mark.parametrize("block", [16, 32, 128])
@pytest.mark.parametrize("form", ["4", "8", "4 plain", "8 plain", "4 fractional"])
def test_it_agrees_with_onnx_runtime(form, block):
    weights, x = quantised(floats(21, 300), int(form[0]), block), floats(3, 300)
    if form[1:]:
        weights = weights._replace(
            zeros=None if "plain" in form else weights.zeros + np.float32(0.3)
        )
    proto = product(weights, bias=floats(21))
    assert_close(ukern.load(proto)(x), by_onnx_runtime(proto, x))


def test_rounding_errs_no_more_than_onnx_runtimes():
    weights, x = quantised(floats(64, 256), 4, 32), floats(32, 256) ** 3
    proto, exact = product(weights, accuracy_level=4), x @ weights.real().T
    ours, theirs = (
        abs(y - exact).mean() for y in (ukern.load(proto)(x), by_onnx_runtime(proto, x))
    )
    assert 0 < ours < 1.1 * max(theirs, 1e-3 * abs(exact).mean())


def test_a_float16_file():
    weights, x = quantised(floats(8, 64), 4, 32), floats(2, 64).astype("f2")
    halved = weights._replace(scales=weights.scales.astype("f2"), zeros=weights.zeros.astype("f2"))
    y = ukern.load(product(halved, dtype="f2", bias=np.ones(8, "f2")))(x)
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, x @ halved.real().T + 1, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("level", "precision", "rounds"),
    [(0, "float32", False), (3, "bfloat16", False), (4, "float32", True), (1, "int8", True)],
)
def test_activations_are_rounded_only_with_leave(level, precision, rounds):
    x = np.zeros((1, 32), "f4")
    x[0, :2] = 1016, 1
    loaded = ukern.load(product(nines(32, 1, 32), accuracy_level=level), precision=precision)
    assert loaded(x).item() == pytest.approx(1016 if rounds else 1017, abs=0.01)


def test_layers_share_a_rounding_and_take_in_what_follows():
    first, second = (quantised(floats(48, 48, seed=seed), 4, 16) for seed in (0, 1))
    bias = floats(48)

    def build(w, x, level):
        a, b = (
            w("Add", matmul_nbits(w, x, c, accuracy_level=level), bias) for c in (first, second)
        )
        return w("Relu", w("Add", b, x)), w("Tanh", a)

    protos = [model(lambda w, x, n=n: build(w, x, n), (2, "m", 48)) for n in (4, 0)]
    rounded, exact = map(ukern.load, protos)
    for rows in 3, 11, 1:
        x = floats(2, rows, 48)
        expected = np.maximum(x @ second.real().T + bias + x, 0), np.tanh(x @ first.real().T + bias)
        np.testing.assert_allclose(exact(x), expected, atol=1e-5)
        np.testing.assert_allclose(rounded(x), expected, atol=0.06)
    assert families(rounded, x) == ["rounding", "blockwise", "blockwise"]
    assert pickle.loads(pickle.dumps(rounded))(x)[0].tobytes() == rounded(x)[0].tobytes()


def test_weights_stay_packed_and_tied_ones_are_held_once():
    weights = quantised(floats(256, 256), 4, 32)

    def build(w, x):
        y = matmul_nbits(w, x, weights)
        return w("MatMulNBits", y, *w.nodes[0].input[1:], K=256, N=256, block_size=32, **MICROSOFT)

    loaded = ukern.load(model(build, (1, 256)))
    assert 0.5 < loaded.nbytes / 256**2 < 0.7
    assert pickle.loads(pickle.dumps(loaded)).nbytes == loaded.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 2}, "bits=2 is not supported"),
        ({"block_size": 24}, "not a multiple of 16"),
        ({"N": 3}, r"weights must have the shape \(3, 2, 8\)"),
        ({"K": -1}, "must be positive"),
        ({"weight_prepacked": 1}, "weight_prepacked=1 is not supported"),
        ({"groups": np.arange(32, dtype="i4") % 2}, "g_idx that reorders"),
        ({"K": 30}, "rows of 30 values"),
    ],
)
def test_a_refusal_names_its_cause(change, message):
    weights, attrs = nines(32, 2, 16), {"K": 32, "N": 2, "block_size": 16, **MICROSOFT, **change}
    inputs = weights.codes, weights.scales, "", attrs.pop("groups", "")
    with pytest.raises(ValueError, match=message):
        ukern.load(model(lambda w, x: w("MatMulNBits", x, *inputs, **attrs), (1, 32)))


def integers(shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return (
        np.random.default_rng(shape).integers(limits.min, int(limits.max) + 1, shape).astype(dtype)
    )


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_product_with_blocks_that_are_dequantised(dtype, has_zeros):
    inputs = integers((72, 5), dtype), floats(3, 5) / 64, *[integers((3, 5), dtype)] * has_zeros

    def build(w, x):
        return w("MatMul", x, w("DequantizeLinear", *inputs, axis=0, block_size=32))

    proto, x = model(build, (2, 72), opset=21), floats(2, 72)
    assert_close((loaded := ukern.load(proto))(x), answer(proto, x))
    assert families(loaded, x) == ["blockwise"]


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits"), [(ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)]
)
def test_a_table_in_blocks(dtype, bits, has_zeros):
    paired = dtype == np.uint8 and bits == 4
    data, zeros = integers((50, 80 >> paired), dtype), integers((50, 3 - paired), dtype)

    def build(w, x):
        inputs = data, x, floats(50, 3), *[zeros] * has_zeros
        return w("GatherBlockQuantized", *inputs, bits=bits, block_size=32, **MICROSOFT)

    loaded = ukern.load(proto := model(build, (2, "n"), opset=21, dtype="i8"))
    for x in np.array([[0, 49, 7], [-1, 3, 3]]), np.arange(10).reshape(2, 5):
        assert_close(loaded(x), by_onnx_runtime(proto, x))
    assert loaded.nbytes < 50 * (96 * bits / 8 + 15) + 2100
    with pytest.raises(ValueError, match="index outside"):
        loaded(np.array([[0], [50]]))


def test_a_second_bias_adds_to_the_first():
    def build(w, x):
        y = matmul_nbits(w, x, nines(32, 2, 32))
        return w("Add", w("Add", y, [1.0, 2.0]), [10.0, 20.0])

    assert ukern.load(model(build, (1, 32)))(np.ones((1, 32), "f4")).tolist() == [[43, 54]]
