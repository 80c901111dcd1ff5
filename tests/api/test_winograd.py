"""What Winograd's algorithm promises beyond the property tests of its kernels."""

import pickle

import numpy as np
import pytest

import ukern
from ukern.core import tuning
from ukern.harness.operators.convolutions.references import sums
from ukern.steps.window import Window

RNG = np.random.default_rng(3)
SAME = Window((3, 3), padding=(1, 1, 1, 1))
WEIGHT = RNG.standard_normal((40, 32, 3, 3), "f4")
BIAS = RNG.standard_normal(40, "f4")
X = RNG.standard_normal((2, 32, 26, 23), "f4")


def exact(x, weight=WEIGHT, window=SAME):
    with np.errstate(all="ignore"):
        return sums(x.transpose(0, 2, 3, 1), weight, 1, window).transpose(0, 3, 1, 2)


def is_winograd(conv, x=X):
    return any("winograd" in name for name in ukern.plan(conv, x).kernels)


def outside(shape, row, column):
    """The results whose windows miss a pixel."""
    mask = np.ones(shape, bool)
    mask[..., max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = False
    return mask


def test_it_is_the_default_and_can_be_turned_off():
    assert is_winograd(ukern.Conv2d(WEIGHT, padding=1))
    assert not is_winograd(ukern.Conv2d(WEIGHT, padding=1, algorithm="direct"))
    assert not is_winograd(ukern.Conv2d(WEIGHT[:, :3], padding=1), X[:, :3])
    assert is_winograd(ukern.Conv2d(WEIGHT[:, :3], padding=1, algorithm="winograd"), X[:, :3])


def test_a_window_that_it_cannot_serve_is_refused_by_name():
    with pytest.raises(ValueError, match=r"3×3 at stride 1, not float32 of 3×3 at stride \(2, 2\)"):
        ukern.Conv2d(WEIGHT, stride=2, algorithm="winograd")
    with pytest.raises(ValueError, match='algorithm must be one of "auto"'):
        ukern.Conv2d(WEIGHT, algorithm="fft")


@pytest.mark.parametrize("value", [1e4, 1e8, -3e38, np.inf, np.nan])
@pytest.mark.parametrize("place", [(0, 0), (11, 12), (4, 23)])
def test_an_outlier_reaches_only_the_windows_that_hold_it(value, place):
    x, weight = np.ones((1, 64, 24, 24), "f4"), np.ones((64, 64, 3, 3), "f4")
    x[0, 5, *place] = value
    y, expected = ukern.Conv2d(weight, padding=1, algorithm="winograd")(x), exact(x, weight)
    mask = outside(y.shape, *place)
    np.testing.assert_allclose(y[mask], expected[mask], rtol=1e-5)
    np.testing.assert_allclose(y[~mask], expected[~mask], rtol=3e-5)


@pytest.mark.parametrize("channel", [0, 150, 299])
def test_an_outlier_is_noticed_in_any_of_many_channels(channel):
    x, weight = np.ones((1, 300, 12, 12), "f4"), np.ones((16, 300, 3, 3), "f4")
    x[0, channel, 5, 6] = 1e10
    y = ukern.Conv2d(weight, padding=1, algorithm="winograd")(x)
    np.testing.assert_allclose(y, exact(x, weight), rtol=3e-4)


def test_a_loud_channel_with_small_weights_hides_no_outlier():
    x, weight = X.copy(), WEIGHT.copy()
    x[:, 0] *= 1e6
    weight[:, 0] *= 1e-6
    x[:, 1, 9, 9] = 1e6
    y, expected = ukern.Conv2d(weight, padding=1)(x), exact(x, weight)
    mask = outside(y.shape, 9, 9)
    assert abs(y - expected)[mask].max() < 3e-5 * abs(expected[mask]).max()


@pytest.mark.parametrize(("rows", "columns"), [(7, 15), (3, 3)])
def test_a_window_of_zeros_gives_the_bias_exactly(rows, columns):
    x = X.copy()
    x[..., 5 : 5 + rows, 2 : 2 + columns] = 0
    y = ukern.Conv2d(WEIGHT, BIAS, padding=1)(x)
    assert (y[..., 6 : 4 + rows, 3 : 1 + columns] == BIAS[:, None, None]).all()


@pytest.mark.parametrize("scale", [1e-41, 1e-36, 3e35])
def test_values_near_the_ends_of_float32_are_as_good_as_direct(scale):
    x = X * np.float32(scale)
    errors = [
        abs(ukern.Conv2d(WEIGHT, padding=1, algorithm=name)(x) - exact(x)).max()
        for name in ("winograd", "direct")
    ]
    assert errors[0] <= 2 * errors[1] < np.inf


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_weight_that_is_not_finite_is_applied_directly(value):
    weight = WEIGHT.copy()
    weight[3, 4, 0, 0] = value
    results = [ukern.Conv2d(weight, algorithm=name)(X) for name in ("winograd", "direct")]
    np.testing.assert_array_equal(*results)


def test_bits_follow_neither_threads_nor_batch_nor_layout():
    x = X.copy()
    x[1, 2, 7, 7] = 1e9
    conv = ukern.Conv2d(WEIGHT, BIAS, padding=1, activation="relu")
    y = conv(x, threads=1)
    last = ukern.Conv2d(WEIGHT, BIAS, padding=1, activation="relu", layout="NHWC")
    others = [conv(x, threads=threads) for threads in (2, 3, 7)] + [
        np.concatenate([conv(image[None]) for image in x]),
        conv(np.asfortranarray(x)),
        conv(x.astype(">f4")),
        last(np.ascontiguousarray(x.transpose(0, 2, 3, 1))).transpose(0, 3, 1, 2),
        pickle.loads(pickle.dumps(conv))(x),
    ]
    assert all(other.tobytes() == y.tobytes() for other in others)


def test_points_made_on_each_call_give_the_bits_of_kept_ones():
    kept = ukern.Conv2d(WEIGHT, padding=1)
    [key] = [d.key for d in kept.decisions if d.knob == "keeps_points"]
    with tuning.trying({key: {"keeps_points": 0}}):
        made = ukern.Conv2d(WEIGHT, padding=1)
    assert made(X).tobytes() == kept(X).tobytes()
    times = [ukern.plan(conv, X).profile() for conv in (kept, made)]
    assert [sum(seconds > 1e-8 for seconds in profile.values()) for profile in times] == [3, 4]


@pytest.mark.parametrize("side", [0, 2, 4])
def test_the_tuning_file_overrules_the_planner(side):
    key = "conv/winograd/64x64/1K"
    with tuning.trying({key: {"tile_side": side}}):
        conv = ukern.Conv2d(WEIGHT, padding=1)
        used = {name.split("_")[3] for name in ukern.plan(conv, X).kernels if "winograd" in name}
        np.testing.assert_allclose(conv(X), exact(X), atol=3e-5 * abs(exact(X)).max())
    assert used == ({f"{side}x{side}"} if side else set())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_the_workspace_does_not_grow_with_the_image(layout):
    conv = ukern.Conv2d(WEIGHT, padding=1, layout=layout)
    shapes = [(1, 32, n, n) if layout == "NCHW" else (1, n, n, 32) for n in (200, 1000)]
    small, large = (ukern.plan(conv, np.empty(s, "f4"), threads=1).workspace_bytes for s in shapes)
    assert large < 1.5 * small
