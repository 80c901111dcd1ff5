"""Resize and Upsample."""

import numpy as np
import pytest
from small_models import IMAGE, answer, check, conv, floats, model, quantised_conv, rounded

import ukern
from ukern.steps.resizing import COORDINATES, ROUNDINGS


def f4(*values):
    return np.array(values, np.float32)


def resized(x, *inputs, opset=19, op="Resize", **attrs):
    proto = model(lambda w, name: w(op, name, *inputs, **attrs), x.shape, opset, x.dtype, x.dtype)
    return ukern.load(proto)(x)


def steps(loaded, x):
    return ukern.plan(loaded, x, threads=1).program.steps


@pytest.mark.parametrize(
    "coordinates, expected",
    [
        ("half_pixel", [0, 3, 9, 12]),
        ("asymmetric", [0, 6, 12, 12]),
        ("align_corners", [0, 4, 8, 12]),
    ],
)
def test_coordinates(coordinates, expected):
    y = resized(f4(0, 12), "", f4(2), mode="linear", coordinate_transformation_mode=coordinates)
    assert y.tolist() == expected


@pytest.mark.parametrize("rounding, zeros", [("floor", 3), ("round_prefer_floor", 2)])
def test_rounding(rounding, zeros):
    attrs = {"nearest_mode": rounding, "coordinate_transformation_mode": "asymmetric"}
    assert resized(f4(0, 12), "", f4(3), **attrs).tolist() == [0] * zeros + [12] * (6 - zeros)


def test_scales_mean_what_float32_rounded():
    attrs = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    assert resized(f4(*range(9)), "", f4(1 / 3), **attrs).tolist() == [0, 3, 6]
    assert resized(f4(*range(10)), "", f4(0.7)).shape == (7,)
    attrs["nearest_mode"] = "round_prefer_ceil"
    assert resized(f4(*range(15)), "", "", np.array([32]), **attrs)[16] == 8


@pytest.mark.parametrize("coordinates", sorted({*COORDINATES} - {"tf_half_pixel_for_nn"}))
@pytest.mark.parametrize(
    "mode", [*ROUNDINGS, "linear", "cubic", "linear antialias", "cubic antialias"]
)
def test_data_and_constants_agree_with_onnx(mode, coordinates):
    attrs = {"nearest_mode": mode} if mode in ROUNDINGS else {"mode": mode.split()[0]}
    attrs |= {"antialias": int(" " in mode), "coordinate_transformation_mode": coordinates}
    attrs |= {"axes": [3, 2], "extrapolation_value": 7.0}
    inputs = f4(-0.13, 0.21, 0.87, 1.17), f4(1.93, 0.71)
    check(model(lambda w, x: w("Resize", conv(w, x), *inputs, **attrs)))
    table = floats(1, 4, 9, 3)
    check(model(lambda w, x: w("Add", x, w("Resize", table, inputs[0], f4(2.11, 0.71), **attrs))))


def test_the_operators_before_opset_11():
    x = f4(0, 12).reshape(1, 2)
    assert resized(x, op="Upsample", opset=7, scales=[1.0, 2.0]).tolist() == [[0, 0, 12, 12]]
    assert resized(x, f4(1, 2), op="Upsample", opset=9, mode="linear").tolist() == [[0, 6, 12, 12]]
    assert resized(f4(0, 1, 2, 3), f4(0.6), opset=10).tolist() == [0, 2]


def test_int8_is_interpolated_and_extrapolated_with_its_sign():
    attrs = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -3.0}
    y = resized(np.array([-100, 21], "i1"), f4(0, 1.5), "", np.array([4]), mode="linear", **attrs)
    assert y.tolist() == [-100, -40, 21, -3]


def test_a_tap_of_no_weight_spreads_no_nan():
    y = resized(
        f4(1, np.nan), "", f4(2), mode="linear", coordinate_transformation_mode="asymmetric"
    )
    np.testing.assert_array_equal(y, [1, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_8_bit_graphs_stay_8_bit(mode):
    def build(w, x):
        y = rounded(w, quantised_conv(w, rounded(w, x)))
        y = rounded(w, w("Resize", y, "", f4(1, 1, 2, 2), mode=mode))
        return rounded(w, quantised_conv(w, y))

    x = floats(*IMAGE) * 4
    names = [k.name for step in steps(check(model(build), x), x) for k in step.kernels]
    assert sum("quantise" in name for name in names) == 2
    assert not any("f32_resize" in name for name in names)


def test_a_last_layer_writes_planes_from_pixels_in_one_step():
    proto = model(lambda w, x: w("Resize", conv(w, x), "", f4(1, 1, 8, 8), mode="linear"))
    assert steps(check(proto), floats(*IMAGE))[-1].driver == "resize"


def test_it_commutes_with_transposes():
    def build(w, x):
        y = w("Resize", w("Transpose", x, perm=[0, 2, 3, 1]), "", f4(1, 2, 3, 1), mode="linear")
        return w("Transpose", y, perm=[0, 3, 1, 2])

    check(model(build))


def test_threads_share_the_rows():
    proto = model(lambda w, x: w("Resize", x, "", f4(1, 3, 3, 1), mode="cubic"), (1, 40, 40, 24))
    x = floats(1, 40, 40, 24)
    np.testing.assert_allclose(ukern.load(proto, threads=3)(x), answer(proto, x), atol=1e-5)


@pytest.mark.parametrize(
    "inputs, message",
    [
        ((f4(0),), "must be positive"), ((f4(np.inf),), "must be finite"),
        ((f4(2, 2),), "must be 1 numbers"), (("", np.array([-1])), "must be positive"),
        ((f4(),), "either scales or sizes"), ((f4(1e30),), "max_bytes"),
    ],
)  # fmt: skip
def test_bad_parameters_are_named(inputs, message):
    with pytest.raises(ValueError, match=message):
        resized(f4(0, 12), "", *inputs)
