"""ConvTranspose."""

import pickle

import numpy as np
import pytest
from small_models import IMAGE, assert_close, check, conv, floats, model, rounded

import ukern
from ukern.harness.draws import Draw
from ukern.harness.operators.networks.draws.resizing import any_transposed, scattered


def drivers(loaded, x):
    return [step.driver for step in ukern.plan(loaded, x, threads=1).program.steps]


def transposed(x, *parameters, **attrs):
    return ukern.load(
        model(lambda w, name: w("ConvTranspose", name, *parameters, **attrs), x.shape)
    )


@pytest.mark.parametrize(
    "attrs, expected",
    [
        ({"auto_pad": "SAME_UPPER"}, [1, 2, 13, 20]), ({"auto_pad": "SAME_LOWER"}, [2, 13, 20, 30]),
        ({"output_shape": [4]}, [2, 13, 20, 30]), ({"output_shape": [6]}, [1, 2, 13, 20, 30, 0]),
        ({"output_padding": [1], "pads": [1, 0]}, [2, 13, 20, 30, 0]),
    ],
)  # fmt: skip
def test_odd_padding(attrs, expected):
    x, weight = np.array([[[1, 10]]], "f4"), np.array([[[1, 2, 3]]], "f4")
    assert transposed(x, weight, strides=[2], **attrs)(x).ravel().tolist() == expected


@pytest.mark.parametrize(("kernel", "extra"), [(1, 0), (1, 1), (4, 2)])
def test_same_padding_gives_size_times_stride_to_what_follows(kernel, extra):
    x, weight, gain = floats(1, 1, 2), floats(1, 1, kernel), floats(6)
    attrs = {"auto_pad": "SAME_UPPER", "strides": [3], "output_padding": [extra]}
    source = model(
        lambda w, name: w("Mul", w("ConvTranspose", name, weight, **attrs), gain), x.shape
    )
    assert_close(ukern.load(source)(x), scattered(attrs, x, weight) * gain)


@pytest.mark.parametrize("sides", [[3, 3], [7, 4]])
def test_an_output_shape_smaller_than_the_input_reaches_a_convolution(sides):
    x, weight, mix = floats(*IMAGE), floats(4, 4, 3, 3), floats(2, 4, 1, 1)
    attrs = {"output_shape": sides}
    source = model(lambda w, name: w("Conv", w("ConvTranspose", name, weight, **attrs), mix))
    expected = np.einsum("nchw,oc->nohw", scattered(attrs, x, weight), mix[:, :, 0, 0])
    assert_close(ukern.load(source)(x), expected)


def test_any_window_scatters_as_the_specification_says():
    for seed in range(120):
        d = Draw.seeded(seed)
        x = floats(
            d.integer(1, 2), d.choice((1, 4, 6)), *[d.integer(1, 6) for _ in range(seed % 2 + 1)]
        )
        shape, attrs = any_transposed(d, x.shape)
        parameters = floats(*shape), floats(shape[1] * attrs["group"])
        if (expected := scattered(attrs, x, *parameters)).size:
            loaded = transposed(x, *parameters, **attrs)
            assert loaded.outputs[0].shape in (None, expected.shape), attrs
            assert_close(pickle.loads(pickle.dumps(loaded))(x), expected)


def test_normalisation_and_activation_fuse_and_no_zero_is_multiplied():
    def build(w, x):
        y = w("ConvTranspose", conv(w, x, size=1), floats(4, 8, 2, 2), strides=[2, 2])
        statistics = floats(8), floats(8, seed=1), floats(8, seed=2), floats(8, seed=3) + 2
        return conv(w, w("Relu", w("BatchNormalization", y, *statistics)), 4, 8, 1)

    steps = ukern.plan(check(model(build)), floats(*IMAGE), threads=1).program.steps
    assert not {"activation", "arithmetic"} & {k.family for step in steps for k in step.kernels}
    assert sum(step.work.multiply_adds for step in steps) == 36 * 16 + 36 * 128 + 144 * 32


def test_a_nan_reaches_only_the_outputs_of_its_taps():
    x = np.array([[[np.nan, 1]]], "f4")
    y = transposed(x, np.ones((1, 1, 1), "f4"), np.ones(1, "f4"), strides=[3])(x)
    np.testing.assert_array_equal(y.ravel(), [np.nan, 1, 1, 2])


@pytest.mark.parametrize("size, stride", [(2, 2), (3, 2), (1, 2)])
def test_between_quantisers_it_runs_in_8_bits(size, stride):
    def build(w, x):
        values, scales = (
            (floats(4, 6, size, size) * 127).astype("i1"),
            np.float32(2) ** -np.arange(6, 12),
        )
        weight = w("DequantizeLinear", values, scales.astype("f4"), np.zeros(6, "i1"), axis=1)
        sums = (floats(6) * 999).astype("i4")
        bias = w("DequantizeLinear", sums, (scales / 16).astype("f4"), axis=0)
        y = w("ConvTranspose", rounded(w, x), weight, bias, strides=[stride] * 2)
        return rounded(w, w("Sigmoid", rounded(w, w("Relu", y))), 1 / 256, 0)

    names = ukern.plan(check(model(build)), floats(*IMAGE), threads=1).kernels
    assert any("u8s8" in name for name in names) and not any("f32_gemm" in name for name in names)


@pytest.mark.parametrize(
    "attrs, message",
    [
        ({"group": 3}, "does not divide"), ({"output_padding": [1]}, "must be 2 numbers"),
        ({"output_shape": [0, 4]}, "must be 2 numbers from 1"), ({"pads": [4] * 4}, "no output"),
    ],
)  # fmt: skip
def test_bad_attributes_are_named(attrs, message):
    with pytest.raises(ValueError, match=message):
        transposed(floats(*IMAGE), floats(4, 2, 2, 2), **attrs)(floats(*IMAGE))
