"""Conv2d, beyond what the random trials of test_variants.py show."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ukern
from ukern import Quant
from ukern.core import cpu
from ukern.core.target import host
from ukern.harness.draws import Draw
from ukern.harness.memory import random_array
from ukern.harness.operators.convolutions.cases import Layer, timed
from ukern.harness.operators.convolutions.draws import any_window, input_sides

PHASES = ["input transform", "kernel transform", "multiplication", "output transform"]


@pytest.mark.host
def test_random_geometry_matches_pytorch():
    torch = pytest.importorskip("torch")
    for seed in range(150):
        d = Draw.seeded(seed)
        window, groups = any_window(d), d.choice((1, 1, 2, 20))
        channels, outputs = (groups * d.choice((1, 1, 3, 8)) for _ in range(2))
        sides = input_sides(d, window, d.integer(1, 12), d.integer(1, 20))
        x, bias = d.values((2, channels, *sides), "f4"), d.values((outputs,), "f4")
        weight = d.values((outputs, channels // groups, *window.kernel), "f4")
        top, left, bottom, right = window.padding
        padded = torch.nn.functional.pad(torch.tensor(x), (left, right, top, bottom))
        geometry = {"stride": window.stride, "dilation": window.dilation, "groups": groups}
        expected = torch.conv2d(padded, torch.tensor(weight), torch.tensor(bias), **geometry)
        for layout, axes in ("NCHW", (0, 1, 2, 3)), ("NHWC", (0, 2, 3, 1)):
            conv = ukern.Conv2d(weight, bias, padding=window.padding, layout=layout, **geometry)
            result = conv(x.transpose(axes).copy())
            np.testing.assert_allclose(result, expected.numpy().transpose(axes), atol=1e-4)


@pytest.mark.parametrize("channels", [1, 16, 70])
@pytest.mark.parametrize("out_quant", [None, Quant(1)])
def test_quantised_padding_is_the_zero_point(channels, out_quant):
    conv = ukern.Conv2d(
        np.ones((channels, 1, 3, 3), "i1"), padding=1, groups=channels,
        input_quant=Quant(1, 128), weight_quant=Quant(1), out_quant=out_quant,
    )  # fmt: skip
    result = conv(np.full((1, channels, 3, 3), 130, "u1"))
    assert (result == [[8, 12, 8], [12, 18, 12], [8, 12, 8]]).all()


@pytest.mark.parametrize("groups", [1, 64])
def test_huge_biases_do_not_wrap(groups):
    """Some channels hold one value whatever the input, and others cross a step."""
    weight = np.full((64, 64 // groups, 3, 3), 127, "i1")
    bias, depth = np.where(np.arange(64) % 2, 2**31 - 1, -(2**31)).astype("i4"), weight[0].size
    for steps in 100, 100.4999:
        scale = np.float32(steps / 2**31)
        conv = ukern.Conv2d(
            weight, bias, groups=groups, layout="NHWC",
            input_quant=Quant(1, 128), weight_quant=Quant(scale), out_quant=Quant(1, 128),
        )  # fmt: skip
        for value in 0, 255:
            sums = np.float32(bias.astype(int) + (value - 128) * 127 * depth)
            assert (conv(np.full((1, 3, 12, 64), value, "u1")) == np.rint(sums * scale) + 128).all()


@pytest.mark.parametrize("channels", [2, 32])
def test_a_dilated_depthwise_filter_writes_all_of_out(channels):
    conv = ukern.Conv2d(np.ones((channels, 1, 3, 3), "f4"), dilation=2, padding=2, groups=channels)
    out = conv(np.ones((1, channels, 7, 7), "f4"), out=np.full((1, channels, 7, 7), np.nan, "f4"))
    taps = np.array([2, 2, 3, 3, 3, 2, 2])
    assert (out == np.outer(taps, taps)).all()


@pytest.mark.parametrize("groups", [1, 4, 32])
def test_nan_passes_the_clamp_and_stays_in_its_group(groups):
    x = np.ones((1, 32, 9, 9), "f4")
    x[0, 0, 4, 4] = np.nan
    result = ukern.Conv2d(np.ones((32, 32 // groups, 3, 3), "f4"), groups=groups, clamp=(0, 6))(x)
    assert np.isnan(result).sum() == 9 * 32 // groups and np.nanmin(result) == 6


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 1)])
@pytest.mark.parametrize("each", [2, 3, 4, 6, 8, 12, 16, 24])
def test_a_group_of_nan_or_infinity_reaches_no_other(each, size, stride, layout):
    trial = timed(Layer(9 * each, 9 * each, 15, size, stride, 9), layout)
    plan, axis = trial.plan(), layout.index("C")
    clean, x = np.moveaxis(plan().copy(), axis, 0), np.moveaxis(trial.args[0], axis, 0)
    group = np.arange(9 * each) // each
    x[group == 1], x[group == 4], x[group == 8] = np.nan, np.inf, -np.inf
    result, hit = np.moveaxis(plan(), axis, 0), np.isin(group, (1, 4, 8))
    np.testing.assert_array_equal(result[~hit], clean[~hit])
    assert not np.isfinite(result[hit]).any()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("side", [14, 16, 31])
def test_values_at_the_edge_of_a_plane_reach_no_other_row_or_plane(side, size, stride):
    trial = timed(Layer(3, 3, side, size, stride, 3), "NCHW")
    (x,) = trial.args
    x[0, 0, -1, -1], x[0, 1, 5, 0], x[0, 1, 9, -1], x[0, 2, 0, 0] = np.nan, np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        trial.check(trial.plan())


@pytest.mark.parametrize(
    ("layer", "planar"),
    [
        (Layer(32, 32, 56, 3, 1, 32), True),
        (Layer(32, 64, 56, 5, 2, 32), True),
        (Layer(32, 32, 56, 3, 1, 32, dilation=2), True),
        (Layer(512, 512, 4, 3, 1, 512), False),
    ],
)
def test_planes_are_transposed_only_if_they_are_tiny(layer, planar):
    if not host().usable("planar", "f32", f"{layer.kernel}x{layer.kernel}s{layer.stride}"):
        pytest.skip("needs masked loads, and registers enough for this filter")
    plan = timed(layer, "NCHW").plan()
    assert ("_planar_" in plan.kernels[0]) == (plan.workspace_bytes == 0) == planar


@pytest.mark.parametrize("channels", [1, 4, 6, 9])
def test_a_depthwise_filter_rounds_alike_in_a_tile_of_any_size(channels):
    rng = np.random.default_rng(0)
    x, weight = (rng.random(shape, "f4") for shape in ((1, 9, 40, channels), (channels, 1, 5, 5)))
    conv = ukern.Conv2d(weight, groups=channels, layout="NHWC")
    for width in 1, 2, 5, 14:
        np.testing.assert_array_equal(conv(x[:, :, : width + 4]), conv(x)[:, :, :width])


LARGE = [
    Layer(3, 32, 700, 3, 2), Layer(40, 40, 250, 3, 1, 40), Layer(96, 96, 100, 3, 1, 96, 2),
    Layer(48, 70, 150), Layer(32, 64, 120, 5, 2, 32), Layer(64, 64, 90, 3, 1, 8),
    Layer(300, 80, 9, 3, images=3), Layer(512, 512, 14, 3, 1, 512, images=5),
    Layer(128, 128, 56, 3, 1, 32), Layer(210, 210, 45, 3, 2, 35), Layer(368, 368, 7, 3, 1, 46),
]  # fmt: skip


@pytest.mark.host
@pytest.mark.parametrize("type", ["f32", "u8"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("layer", LARGE, ids=lambda layer: layer.name)
def test_large_images_take_little_workspace_and_the_same_bits_on_any_threads(layer, layout, type):
    trial = timed(layer, layout, type)
    trial.check(plan := trial.plan())
    bits = plan().tobytes()
    for threads in 1, 2, 5:
        plan = trial.plan(threads=threads)
        _, l2, l3 = cpu.caches()
        room = max(3 * l2, l3 // 4) if any("winograd" in k for k in plan.kernels) else 2 * l2
        assert plan.workspace_bytes <= threads * room and plan().tobytes() == bits


@pytest.mark.parametrize(
    "layer", [Layer(16, 16, 12), Layer(16, 16, 12, 3), Layer(16, 16, 12, 3, 1, 16)]
)
def test_a_profile_has_the_four_phases(layer):
    plan = timed(layer, "NCHW").plan()
    reused, packed = plan.profile(), plan.profile(packing=True)
    assert list(reused) == list(packed) == PHASES and reused["multiplication"] > 0
    assert packed["kernel transform"] > reused["kernel transform"]


@pytest.mark.parametrize(
    "channels, side, dilation, groups",
    [(128, 65, (18, 18), 1), (3, 30, (5000, 2), 1), (2, 3, (2**20, 2**20), 2), (64, 65, (36, 36), 64)],
)  # fmt: skip
@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_a_wide_dilation_takes_few_tiles_and_little_workspace(
    channels, side, dilation, groups, dtype
):
    x = np.random.default_rng(0).integers(-9, 9, (1, channels, side, side)).astype(dtype)
    weight = np.zeros((channels, channels // groups, 3, 3), dtype)
    weight[:, 0] = np.arange(1, 10).reshape(3, 3)
    zero, quants = (0, {"algorithm": "direct"}) if dtype == "f4" else (5, {"input_quant": 5})
    conv = ukern.Conv2d(weight, padding=dilation, dilation=dilation, groups=groups, **quants)
    plan = ukern.plan(conv, x, threads=1)
    pixels = 8 * min(cpu.caches().l2, 2**20) / 2**20  # the least that a tile holds
    assert sum(step.tasks for step in plan.program.steps) <= max(side**2 // pixels, 4)
    assert plan.workspace_bytes <= max(2 * cpu.caches().l2, 2 << 20)
    down, across = (
        [np.eye(side, k=tap * min(apart, side)) for tap in (-1, 0, 1)] for apart in dilation
    )
    read = x[0, :: channels // groups] - zero
    expected = sum(weight[0, 0, i, j] * down[i] @ read @ across[j].T for i, j in np.ndindex(3, 3))
    np.testing.assert_array_equal(plan()[0], np.repeat(expected, channels // groups, 0))


WIDELY_DILATED = [
    Layer(70, 50, 32, 3, dilation=12), Layer(200, 33, 19, 3, dilation=24),
    Layer(96, 80, 41, 3, 2, 2, 18, 2), Layer(40, 48, 30, 5, dilation=9),
]  # fmt: skip


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("layer", WIDELY_DILATED, ids=lambda layer: layer.name)
def test_taps_in_the_padding_are_not_multiplied_on_any_threads(layer, layout):
    trial = timed(layer, layout)
    trial.check(plan := trial.plan(threads=1))
    bits, image = plan().tobytes(), (layer.images, layer.side, layer.side, layer.channels)
    needed = layer.window.work(image, layer.outputs, 4, layer.channels // layer.groups)
    assert sum(step.work.multiply_adds for step in plan.program.steps) == needed.multiply_adds
    assert all(trial.plan(threads=threads)().tobytes() == bits for threads in (2, 5))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("side", "dilation"), [(32, 12), (32, 36), (129, 24)])
def test_a_deep_dilated_layer_takes_a_workspace_that_follows_the_cache(side, dilation, layout):
    weight, shape = np.ones((256, 960, 3, 3), "f4"), (1, side, side, 960)
    conv = ukern.Conv2d(
        weight, padding=dilation, dilation=dilation, layout=layout, algorithm="direct"
    )
    x = np.empty([shape["NHWC".index(axis)] for axis in layout], "f4")
    plan = ukern.plan(conv, x, threads=1)
    assert plan.workspace_bytes <= max(2 * cpu.caches().l2, 1 << 19)


@pytest.mark.parametrize(("groups", "depth", "each"), [(32, 4, 4), (8, 2, 2), (6, 3, 5), (2, 2, 1)])
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_narrow_8_bit_groups_sum_exactly_and_survive_a_copy(groups, depth, each, dtype):
    d = Draw.seeded(groups)
    x, weight = (
        d.values((1, groups * depth, 3, 3), "u1"),
        d.values((groups * each, depth, 3, 3), dtype),
    )
    conv = ukern.Conv2d(weight, groups=groups, input_quant=7, weight_quant=100)
    terms = (weight.astype(int) - 100).reshape(groups, each, -1) * (x.astype(int) - 7).reshape(
        groups, 1, -1
    )
    for layer in conv, copy.deepcopy(conv):
        np.testing.assert_array_equal(layer(x).ravel(), terms.sum(2).ravel())
    assert repr(copy.deepcopy(conv)) == repr(conv)


@pytest.mark.parametrize("padding", [(1, 1, 1, 1), (0, 1, 1, 0), (1, 0, 0, 1)])
@pytest.mark.parametrize(("stride", "dilation"), [(2, 1), (2, (2, 1))])
def test_groups_of_16_pad_only_the_border_of_a_large_image(stride, dilation, padding):
    d = Draw.seeded(0)
    x, weight = d.values((2, 47, 49, 32), "f4"), d.values((32, 16, 3, 3), "f4")
    options = {"stride": stride, "dilation": dilation, "groups": 2, "layout": "NHWC"}
    conv = ukern.Conv2d(weight, padding=padding, algorithm="direct", **options)
    padded = np.pad(x, [(0, 0), padding[::2], padding[1::2], (0, 0)])
    expected = ukern.Conv2d(weight, algorithm="direct", **options)(padded)
    for threads in 1, 3:
        np.testing.assert_array_equal(conv(x, threads=threads), expected)
    assert ukern.plan(conv, x, threads=1).workspace_bytes < x.nbytes // 4


def test_a_subclass_with_a_float64_bias_can_be_planned():
    class Named(ukern.Conv2d):
        pass

    assert ukern.plan(Named(W, np.arange(4.0)), X)()[0, :, 0, 0].tolist() == [27, 28, 29, 30]


def test_a_wide_stride_takes_little_workspace():
    conv = ukern.Conv2d(np.ones((8, 64, 7, 7), "f4"), stride=64)
    plan = ukern.plan(conv, np.empty((1, 64, 256, 256), "f4"), threads=1)
    assert plan.workspace_bytes <= 2 * cpu.caches().l2


def test_a_dilated_8_bit_filter_is_not_packed_again_for_each_size(monkeypatch):
    conv = copy.deepcopy(ukern.Conv2d(W.astype("i1"), dilation=2))
    monkeypatch.delattr("ukern.steps.convolutions.gemm.packed")
    assert conv(X.astype("u1")).ravel().tolist() == [27] * 4


def test_the_weights_are_copied():
    weight, bias = np.ones((2, 2, 1, 1), "f4"), np.ones(2, "f4")
    conv = ukern.Conv2d(weight, bias)
    weight[...] = bias[...] = 0
    assert (conv(np.ones((1, 2, 3, 3), "f4")) == 3).all()


def test_eight_threads_share_one_conv():
    conv = ukern.Conv2d(random_array((24, 8, 3, 3), "f4"), padding=1)
    images = [random_array((1, 8, 40, 40), "f4", seed) for seed in range(8)]
    expected = [conv(x).tobytes() for x in images]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda x: conv(x).tobytes(), images * 10)) == expected * 10


@pytest.mark.host
def test_a_thousand_image_sizes_take_no_more_memory(python):
    growth = python("""
        import resource, numpy as np, ukern
        conv, x = ukern.Conv2d(np.ones((8, 3, 3, 3), "f4"), padding=1), np.ones((1, 3, 60, 50), "f4")
        for i in range(1000):
            if i == 100:
                before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            conv(x[:, :, : 60 - i // 40, : 50 - i % 40])
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """)
    assert int(growth) < 20_000


W, X = np.ones((4, 3, 3, 3), "f4"), np.ones((1, 3, 5, 5), "f4")


@pytest.mark.parametrize(
    ("weight", "options", "x", "error", "words"),
    [
        (W, {}, X[:, :2], ValueError, "has 2 channels in layout NCHW, but the weights take 3"),
        (W, {"dilation": 3}, X, ValueError, "spans 7×7 pixels, but the image of 5×5"),
        (W, {}, X[0], ValueError, r"four axes NCHW, not the shape \(3, 5, 5\)"),
        (W, {}, X.astype("f8"), TypeError, "x must be float32, not float64"),
        (W[0], {}, X, ValueError, r"weight must be \(out, in / groups"),
        (W.astype("f8"), {}, X, TypeError, "weight must be float32, not float64"),
        (W, {"groups": 3}, X, ValueError, "4 output channels, which 3 groups do not divide"),
        (W, {"bias": np.ones(3, "f4")}, X, ValueError, r"bias has shape \(3,\).*4 output"),
        (W, {"stride": 0}, X, ValueError, "stride must be in 1"),
        (W, {"stride": 1.5}, X, TypeError, "stride must be an int or 2 ints"),
        (W, {"padding": (1, 2, 3)}, X, ValueError, "padding must be an int or 2 ints or 4 ints"),
        (W, {"padding": "same"}, X, TypeError, "padding must be an int"),
        (W, {"layout": "CHW"}, X, ValueError, "layout must be"),
        (W, {"out_quant": Quant(1)}, X, TypeError, "weight must be uint8 or int8 when quants"),
        (W.astype("i1"), {}, X, TypeError, "x must be uint8 or int8"),
        (W.astype("i1"), {"weight_quant": Quant([1, 2])}, X, ValueError, "one per output channel"),
        (W.astype("i1"), {"input_quant": 200}, X.astype("i1"), ValueError, "outside int8's"),
        (W.astype("i1"), {"bias": [2**31 - 9] * 4}, X.astype("u1"), ValueError, "pass int32"),
        (np.ones((1, 9000, 3, 3), "i1"), {}, np.ones((1, 9000, 3, 3), "u1"), ValueError, "81000"),
    ],
)
def test_bad_arguments_are_named(weight, options, x, error, words):
    with pytest.raises(error, match=words):
        ukern.Conv2d(weight, **options)(x)
