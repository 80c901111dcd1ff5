"""Small ONNX models for the tests, and their answers from the onnx package's evaluator."""

import numpy as np
from onnx.reference import ReferenceEvaluator

import ukern
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

IMAGE = (1, 4, 6, 6)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def model(build, shape=IMAGE, opset=19, dtype="f4", out="f4"):
    """`build(w, "x")` adds the nodes and returns the name of the output, or of several."""
    w = Writer(opset)
    names = build(w, "x")
    outputs = [Port(n, None, np.dtype(out)) for n in ([names] if isinstance(names, str) else names)]
    return w.model([Port("x", shape, np.dtype(dtype))], outputs)


def conv(w, x, out=4, channels=4, size=3, **attrs):
    if "auto_pad" not in attrs:
        attrs.setdefault("pads", [size // 2] * 4)
    seed, each = len(w.nodes), channels // attrs.get("group", 1)
    weight = floats(out, each, size, size, seed=seed) / np.float32(size * each**0.5)
    return w("Conv", x, weight, floats(out, seed=seed), **attrs)


def rounded(w, x, scale=1 / 16, zero=128, dtype="u1"):
    quant = scale, np.array(zero, dtype)
    return w("DequantizeLinear", w("QuantizeLinear", x, *quant), *quant)


def quantised_conv(w, x, out=4, channels=4, size=3, input_scale=1 / 16, **attrs):
    """With scales that are powers of two, so that float arithmetic on it is exact."""
    values = (floats(out, channels, size, size, seed=len(w.nodes)) * 127).astype(np.int8)
    scales = np.float32(2) ** -(8 + np.arange(out, dtype=np.float32) % 2)
    weight = w("DequantizeLinear", values, scales, np.zeros(out, np.int8), axis=0)
    sums = (floats(out) * 2000).astype(np.int32)
    bias = w("DequantizeLinear", sums, scales * np.float32(input_scale), axis=0)
    return w("Conv", x, weight, bias, **{"pads": [size // 2] * 4, **attrs})


def block(w, x):
    """An inverted residual with squeeze-excite, and a classifier."""
    y = w("HardSwish", conv(w, x, 16, size=1))
    y = w("Relu", conv(w, y, 16, 16, group=16))
    gate = w("HardSigmoid", conv(w, w("GlobalAveragePool", y), 16, 16, 1))
    y = w("Add", conv(w, w("Mul", y, gate), 4, 16, 1), x)
    return w("Gemm", w("Flatten", w("GlobalAveragePool", y)), floats(4, 10), floats(10), output="y")


def answer(proto, x):
    return ReferenceEvaluator(proto).run(None, {"x": x})[0]


def assert_close(result, expected):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)


def check(proto, x=None):
    """Loads a model and holds its result to the evaluator's."""
    x = floats(*IMAGE) * 4 if x is None else x
    loaded = ukern.load(proto)
    assert_close(loaded(x), answer(proto, x))
    return loaded
