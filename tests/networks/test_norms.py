"""Normalisations and softmax in models, as nodes and as exporters spell them."""

import numpy as np
import pytest
from small_models import assert_close, floats, model

import ukern
from ukern.networks import passes
from ukern.networks.onnx import importer

GAIN, BIAS = floats(16), floats(16, seed=1)


def mean(w, x, axis=-1):
    return w("ReduceMean", x, axes=[axis])


def pytorch(w, x, two=2.0, axis=-1, gain=GAIN, bias=BIAS, shown=None):
    d = w("Sub", x, mean(w, x, axis))
    variance = mean(w, w("Pow", d, two), axis)
    y = w("Add", w("Mul", w("Div", d, w("Sqrt", w("Add", variance, 1e-5))), gain), bias)
    return [y, locals()[shown]] if shown else y


def repeated(w, x):
    d = w("Sub", x, mean(w, x))
    inverse = w("Reciprocal", w("Sqrt", w("Add", mean(w, w("Mul", d, d)), 1e-5)))
    return w("Add", BIAS, w("Mul", GAIN, w("Mul", inverse, w("Sub", x, mean(w, x)))))


def keras2(w, x):
    d = w("Sub", x, centre := mean(w, x))
    scale = w("Mul", w("Reciprocal", w("Sqrt", w("Add", mean(w, w("Mul", d, d)), 1e-5))), GAIN)
    return w("Add", w("Mul", x, scale), w("Sub", BIAS, w("Mul", centre, scale)))


def keras3(w, x):
    centre = mean(w, x)
    variance = w("Sub", mean(w, w("Mul", x, x)), w("Mul", centre, centre))
    scale = w("Mul", w("Div", 1.0, w("Sqrt", w("Add", variance, 1e-5))), GAIN)
    return w("Add", w("Mul", x, scale), w("Add", w("Mul", w("Neg", centre), scale), BIAS))


def node(w, x):
    return w("LayerNormalization", x, GAIN, BIAS)


def standardised(x, axes=-1, centred=True):
    d = x.astype(float) - centred * x.astype(float).mean(axes, keepdims=True)
    return (d / np.sqrt((d * d).mean(axes, keepdims=True) + 1e-5)).astype("f4")


def operators(proto):
    graph = passes.optimise(importer.read(proto, 1 << 30))
    return [n.op.name for n in graph.nodes]


def families(loaded, x):
    return [name.split("_")[2] for name in ukern.plan(loaded, x).kernels]


@pytest.mark.parametrize("spelling", [node, pytorch, repeated, keras2, keras3])
def test_layer_norm_is_one_step_that_takes_the_variance_about_the_mean(spelling):
    x = np.array([[30000, 30002] * 8, [777] * 16, [777.7] * 16, floats(16)], "f4")
    loaded = ukern.load(model(spelling, x.shape, 17))
    expected = np.array([[-1, 1] * 8, [0] * 16, [0] * 16, standardised(x[3])], "f4")
    assert_close(loaded(x), expected * GAIN + BIAS)
    assert families(loaded, x) == ["norm"]


@pytest.mark.parametrize("shown", ["d", "variance"])
def test_a_middle_that_is_an_output_is_still_given(shown):
    x = floats(3, 16) + 1
    y, middle = ukern.load(model(lambda w, x: pytorch(w, x, shown=shown), x.shape, 17))(x)
    assert_close(y, standardised(x) * GAIN + BIAS)
    assert_close(
        middle, x - x.mean(-1, keepdims=True) if shown == "d" else x.var(-1, keepdims=True)
    )


def test_another_power_or_other_axes_are_no_normalisation():
    def crossed(w, x):
        d = w("Sub", x, mean(w, x, 0))
        return w("Div", d, w("Sqrt", w("Add", mean(w, w("Mul", d, d)), 1e-5)))

    x = floats(16, 16)
    assert "Normalise" not in operators(model(lambda w, x: pytorch(w, x, 2.0001), x.shape, 17))
    expected = standardised(x - x.mean(0), centred=False)
    assert_close(ukern.load(model(crossed, x.shape, 17))(x), expected)


def test_rms_norm_is_one_step():
    def rms(w, x):
        root = w("Sqrt", w("Add", mean(w, w("Pow", x, 2.0)), 1e-5))
        return w("Mul", GAIN, w("Mul", x, w("Div", 1.0, root)))

    x = floats(2, 3, 16) + 2
    loaded = ukern.load(model(rms, x.shape, 17))
    assert_close(loaded(x), standardised(x, centred=False) * GAIN)
    assert families(loaded, x) == ["norm"]


def test_a_gain_that_is_larger_than_x_broadcasts_it():
    x, gain = floats(1, 16), floats(5, 3, 1)
    loaded = ukern.load(model(lambda w, x: pytorch(w, x, gain=gain), x.shape, 17))
    assert_close(loaded(x), standardised(x) * gain + BIAS)


def over_channels(w, x):
    return pytorch(w, x, axis=1, gain=GAIN[:, None, None], bias=BIAS[:, None, None])


def regrouped(w, x):
    y = w("InstanceNormalization", w("Reshape", x, [0, 4, -1]), np.ones(4, "f4"), np.zeros(4, "f4"))
    y = w("Reshape", y, w("Shape", x))
    return w("Add", w("Mul", y, GAIN[:, None, None]), BIAS[:, None, None])


@pytest.mark.parametrize(
    ("norm", "opset", "split", "axes"),
    [
        (over_channels, 17, (16,), (1,)),
        (regrouped, 17, (4, 4), (2, 3, 4)),
        (lambda w, x: w("GroupNormalization", x, GAIN, BIAS, num_groups=2), 21, (2, 8), (2, 3, 4)),
        (lambda w, x: w("InstanceNormalization", x, GAIN, BIAS), 17, (16,), (2, 3)),
    ],
)
def test_images_are_normalised_as_they_lie(norm, opset, split, axes):
    planar = floats(2, 16, 5, 7) + 100
    y = standardised(planar.reshape(2, *split, 5, 7), axes).reshape(planar.shape)
    loaded = ukern.load(model(norm, planar.shape, opset))
    for x in planar, planar.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2):
        assert_close(loaded(x), y * GAIN[:, None, None] + BIAS[:, None, None])

    def pooled(w, x):
        return w("GlobalAveragePool", norm(w, w("MaxPool", x, kernel_shape=[2, 2])))

    between = ukern.load(model(pooled, planar.shape, opset))
    assert set(families(between, x)) == {"pool", "norm"}


def test_reshapes_that_are_no_groups_still_count():
    def build(w, x):
        y = w(
            "InstanceNormalization",
            w("Reshape", x, [0, 3, -1]),
            np.ones(3, "f4"),
            np.zeros(3, "f4"),
        )
        return w("Mul", w("Reshape", y, [0, 4, 6]), GAIN[:6])

    x = floats(2, 4, 6)
    expected = standardised(x.reshape(2, 3, 8)).reshape(x.shape) * GAIN[:6]
    assert_close(ukern.load(model(build, x.shape, 17))(x), expected)


@pytest.mark.parametrize("centred", [True, False])
def test_skip_layer_norm_gives_its_sum_too(centred):
    def build(w, x):
        name = f"Skip{'' if centred else 'Simplified'}LayerNormalization"
        y, _, _, total = w.several(
            4, name, x, w("Relu", x), GAIN, *[BIAS] * (1 + centred), epsilon=1e-5
        )
        w.nodes[-1].domain, w.nodes[-1].output[1:3] = "com.microsoft", ["", ""]
        return [y, total]

    x = floats(2, 3, 16)
    y, total = ukern.load(model(build, x.shape, 17))(x)
    assert_close(total, x + np.maximum(x, 0) + BIAS)
    assert_close(y, standardised(total, centred=centred) * GAIN + centred * BIAS)


@pytest.mark.parametrize("axis", [0, 1])
def test_masked_scores_weigh_exactly_nothing(axis):
    lowest, inf = np.finfo("f4").min, np.inf
    scores = np.array([[0, 0, -inf], [0, -1e4, -1e4], [lowest] * 3, [-inf] * 3], "f4")
    expected = np.array([[0.5, 0.5, 0], [1, 0, 0], [1 / 3] * 3, [np.nan] * 3], "f4")
    x = np.ascontiguousarray(scores if axis else scores.T)
    loaded = ukern.load(model(lambda w, x: w("Softmax", x, axis=axis), x.shape))
    np.testing.assert_array_equal(loaded(x), expected if axis else expected.T)
    assert families(loaded, x) == ["softmax"]
