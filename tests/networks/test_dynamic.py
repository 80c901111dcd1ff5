"""Dynamically quantised files, against the standard's arithmetic in NumPy and ONNX Runtime."""

import pickle

import numpy as np
import onnxruntime
import pytest
from small_models import answer, floats, model

import ukern
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port
from ukern.steps.products.narrow import narrowed

RNG = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft"}


def integers(shape, dtype="i1", low=None, high=None):
    limits = np.iinfo(dtype)
    return RNG.integers(low or limits.min, high or limits.max, shape, dtype, endpoint=True)


def dense(w, x, weights, scales=1.0, zeros=None, op="MatMulInteger", **attrs):
    values, scale, zero = w.several(3, "DynamicQuantizeLinear", x)
    sums = w(op, values, weights, zero, "" if zeros is None else zeros, **attrs)
    return w("Mul", w("Cast", sums, to=1), w("Mul", scale, scales))


def fed(build, out, **feeds):
    """A model whose inputs are these arrays, under their names."""
    w = Writer(19)
    outputs = [Port(build(w), None, np.dtype(out))]
    return w.model([Port(name, x.shape, x.dtype) for name, x in feeds.items()], outputs)


def families(loaded, x):
    layers = ukern.plan(loaded, x).profile().layers
    found = [{name.split("_")[2] for name in layer.kernels} - {"copy", "pack"} for layer in layers]
    return [" ".join(sorted(each)) for each in found if each]


@pytest.mark.parametrize(
    ("x", "expected"),
    [([[0] * 4], [0]), ([[5] * 4], [20]), ([[-5] * 4], [-20]), ([[1, 1], [1020, 0]], [0, 1020])],
)
def test_one_scale_serves_the_tensor_and_a_constant_makes_no_nan(x, expected):
    x = np.float32(x)
    loaded = ukern.load(model(lambda w, y: dense(w, y, np.ones((x.shape[1], 1), "i1")), x.shape))
    np.testing.assert_allclose(loaded(x).ravel(), expected, rtol=1e-6)


def test_a_large_batch_is_not_cut():
    x = np.ones((4096, 256), "f4")
    x[-1, 0] = 1020
    loaded = ukern.load(model(lambda w, y: dense(w, y, np.ones((256, 1), "i1")), ("n", 256)))
    assert loaded(x).ravel().tolist() == [0] * 4095 + [1020]


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3, 5, 67), (300, 700)])
@pytest.mark.parametrize("shift", [-2, 0.3, 2])
def test_quantising_has_the_standards_bits(shape, shift):
    w, x = Writer(19), np.asarray(floats(*shape) + np.float32(shift)).T
    names = w.several(3, "DynamicQuantizeLinear", "x")
    ports = [Port(n, None, np.dtype(t)) for n, t in zip(names, ("u1", "f4", "u1"), strict=True)]
    loaded = ukern.load(w.model([Port("x", x.shape, x.dtype)], ports))
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / np.float32(255) or np.float32(1)
    zero = np.rint(-low / scale)
    for threads in 1, 3:
        results = loaded(x, threads=threads)
        assert results[1:] == (scale, zero)
        np.testing.assert_array_equal(results[0], (np.rint(x / scale) + zero).clip(0, 255))


def test_nan_is_not_hidden():
    x = floats(3, 40)
    x[1, 7] = np.nan
    assert np.isnan(
        ukern.load(model(lambda w, y: dense(w, y, integers((40, 3))), x.shape))(x)
    ).all()


def with_outliers(depth, columns, largest):
    weights = integers((depth, columns), "i1", -largest, largest)
    weights[:8, 3], weights[-6:, -1] = 127, -128
    return weights


@pytest.mark.parametrize(("largest", "steps"), [(32, 2), (64, 1), (127, 0)])
@pytest.mark.parametrize("depth", [99, 2700])
def test_sums_never_saturate(largest, steps, depth):
    weights = with_outliers(depth, 77, largest)
    weights[16:24, 5], weights[16:24, 6] = largest, -largest  # on the limit
    assert narrowed(weights)[1] == steps
    x = integers((37, depth), "u1")
    x[::2] = 255
    proto = model(lambda w, y: w("MatMulInteger", y, weights, np.uint8(3)), x.shape, 19, "u1", "i4")
    loaded, expected = ukern.load(proto), (x.astype(int) - 3) @ weights
    np.testing.assert_array_equal(loaded(x, threads=3), expected)
    np.testing.assert_array_equal(loaded(np.asfortranarray(x)), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded))(x), expected)


def layer(w, x):
    up = w("Add", floats(96), dense(w, x, with_outliers(48, 96, 20), floats(96) / 99))
    zeros = integers(48, "u1")
    down = dense(w, w("Relu", up), integers((96, 48), "u1"), floats(48) / 999, zeros)
    return w("Add", w("Add", down, floats(48)), x)


def test_a_layer_is_its_products_and_their_quantising():
    proto, x = model(layer, (2, 70, 48)), floats(2, 70, 48)
    loaded = ukern.load(proto)
    for threads in 1, 2, 5:
        np.testing.assert_array_equal(loaded(x, threads=threads), answer(proto, x))
    assert families(loaded, x) == [
        "quantise reduce",
        "finish gemm reduce",
        "quantise",
        "finish gemm",
    ]


def test_a_second_bias_adds_to_the_first():
    def build(w, x):
        return w(
            "Add", w("Add", dense(w, x, integers((48, 5)), 0.01), floats(5)), floats(5, seed=1)
        )

    proto, x = model(build, (3, 48)), floats(3, 48)
    np.testing.assert_allclose(ukern.load(proto)(x), answer(proto, x), atol=1e-5)


def test_a_normalisation_finds_the_range_and_all_readers_share_it():
    def build(w, x):
        y = w("LayerNormalization", x, floats(48), floats(48, seed=1))
        readers = [w("DynamicQuantizeMatMul", y, weights, 0.01, **MICROSOFT) for _ in range(2)]
        return [y, *readers]

    x, weights = floats(300, 48), integers((48, 5))
    loaded = ukern.load(model(build, x.shape))
    y, first, second = loaded(x, threads=2)
    expected = answer(model(lambda w, y: dense(w, y, weights, 0.01), x.shape), y)
    np.testing.assert_array_equal([first, second], [expected] * 2)
    assert families(loaded, x) == ["norm reduce", "finish gemm quantise", "finish gemm"]


@pytest.mark.parametrize("types", ["u1u1", "u1i1", "i1u1", "i1i1"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((5, 9), (9, 7), (), ()),
        ((5, 9), (9, 7), (5,), (7,)),
        ((2, 5, 9), (2, 9, 40), (2, 5, 1), (2, 1, 40)),
        ((2, 1, 9), (9, 7), (2, 1, 1), (1,)),
        ((2, 5, 9), (9, 1), (5,), ()),
        ((9,), (3, 9, 7), (), (7,)),
        ((4, 0), (0, 3), (), ()),
    ],
)
def test_any_operand_may_come_at_run_time(types, shapes):
    a, b, p, q = (integers(s, t) for s, t in zip(shapes, (types[:2], types[2:]) * 2, strict=True))
    expected = (a.astype(int) - (p[:, None] if p.ndim == 1 else p)) @ (b.astype(int) - q)
    for feeds in dict(a=a, b=b, p=p, q=q), dict(a=a, p=p):
        inputs = ["a", "b", "p", "q"] if "b" in feeds else ["a", b, "p", q]
        proto = fed(lambda w, inputs=inputs: w("MatMulInteger", *inputs), "i4", **feeds)
        np.testing.assert_array_equal(ukern.load(proto)(*feeds.values()), expected)


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_a_convolution_pads_with_the_zero_point(groups):
    x, weights, zeros = (
        floats(2, 6, 9, 8),
        integers((6, 6 // groups, 3, 2), "u1"),
        integers(6, "u1"),
    )
    attrs = {"group": groups, "pads": [1, 2, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
    scales, bias = floats(6, 1, 1), floats(1, 6, 1, 1)

    def build(w, x):
        return w("Add", dense(w, x, weights, scales, zeros, "ConvInteger", **attrs), bias)

    def plain(w, x):
        values, scale, zero = w.several(3, "DynamicQuantizeLinear", x)
        steps = w("Sub", w("Cast", values, to=1), w("Cast", zero, to=1))
        sums = w("Conv", steps, weights - np.float32(zeros).reshape(6, 1, 1, 1), **attrs)
        return w("Add", w("Mul", sums, w("Mul", scale, scales)), bias)

    expected = answer(model(plain, x.shape), x)
    np.testing.assert_array_equal(ukern.load(model(build, x.shape))(x), expected)


@pytest.mark.parametrize("each", [(), (20,)])
def test_microsofts_forms_match_onnx_runtime(each):
    weights, zeros = integers((33, 20), "u1"), integers(each, "u1")
    scales, bias, x = np.asarray(floats(*each) + 2) / 99, floats(20), floats(2, 3, 33)

    def build(w, x):
        values, scale, zero = w.several(3, "DynamicQuantizeLinear", x)
        return [
            w("DynamicQuantizeMatMul", x, weights, scales, zeros, bias, **MICROSOFT),
            w("MatMulIntegerToFloat", values, weights, scale, scales, zero, zeros, **MICROSOFT),
        ]

    proto = model(build, x.shape)
    expected = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(ukern.load(proto)(x), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("each", [(), (3,)])
def test_scales_may_come_at_run_time(dtype, each):
    x, scale = floats(2, 3, 50) * 9, np.asarray(floats(*each) / 50 + 0.05, "f4")
    zero, limits = integers(each, dtype), np.iinfo(dtype)

    def build(w):
        return w("DequantizeLinear", w("QuantizeLinear", "x", "s", "z"), "s", "z")

    s, z = scale.reshape(-1, 1), np.float32(zero).reshape(-1, 1)
    expected = ((np.rint(x / s) + z).clip(limits.min, limits.max) - z) * s
    loaded = ukern.load(fed(build, "f4", x=x, s=scale, z=zero))
    np.testing.assert_array_equal(loaded(x, scale, zero), expected)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ((integers((5, 3)),), "shapes do not fit"),
        ((integers((4, 3)), np.int8(0)), "zero point is int8, but its values are uint8"),
        ((integers((4, 3)), "", integers(2)), r"\(2,\) zero points do not fit"),
        ((integers((4, 3)), integers(3, "u1")), r"\(3,\) zero points do not fit"),
    ],
)
def test_misfits_are_refused(inputs, words):
    proto = model(lambda w, x: w("MatMulInteger", x, *inputs), (2, 4), 19, "u1", "i4")
    with pytest.raises(ValueError, match=words):
        ukern.load(proto)(np.zeros((2, 4), "u1"))
