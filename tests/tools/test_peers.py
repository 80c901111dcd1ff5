"""The peers and the plain calls do the work that they are timed on."""

import numpy as np
import pytest

from ukern.harness.bench import measuring, peers
from ukern.harness.bench.plain import plain_call, plain_trial
from ukern.harness.operators import network
from ukern.harness.operators.activations import SWEPT
from ukern.harness.operators.convolutions import cases as convolutions
from ukern.harness.operators.products import cases as products
from ukern.harness.trial import compare

pytestmark = pytest.mark.host

CASES = {case.name: case for case in measuring.standard_cases()}
LAYERS = convolutions.Layer(8, 24, 9, 3, 2), convolutions.Layer(24, 24, 9, 5, 1, 24)


@pytest.mark.parametrize(
    "name",
    [
        "transpose/x32/117", "transpose/x24/32", "transpose/rgb/1080p_rot90",
        "transpose/rgb/1080p_to_chw", "matmul/f32_small/5x5x5", "matmul/f32_packed/3x256x256",
        "matmul/f16_packed_left/256x256x1", "qmatmul/s8s8/3x256x256",
    ],
)  # fmt: skip
def test_every_side_of_a_plain_race_gives_a_new_right_result(name, monkeypatch):
    monkeypatch.setattr("ukern.harness.bench.peers.libraries.timing.race", last_is_fastest)
    given = CASES[name].build()
    trial = plain_trial(given)
    for copy, array in zip(trial.args, given.args, strict=True):
        if isinstance(array, np.ndarray):
            assert copy.strides == array.strides and not np.may_share_memory(copy, array)
    for run in plain_call(trial), *peers.peers(trial, 1).values():
        first, second = as_array(run()), as_array(run())
        assert not np.may_share_memory(first, second)
        compare(first, *trial.reference())


@pytest.mark.parametrize("activation", SWEPT)
@pytest.mark.parametrize("packs", [False, True])
def test_the_peers_add_the_bias_and_activate(activation, packs, monkeypatch):
    monkeypatch.setattr("ukern.harness.bench.peers.matmul.fastest", lambda runs: runs[-packs])
    monkeypatch.setattr("ukern.harness.bench.peers.conv2d.fastest", lambda runs: runs[-packs])
    form = products.Form(products.F32, packed="right", activation=activation)
    layer = convolutions.timed(LAYERS[0], "NCHW", "f32", activation)
    for trial in map(plain_trial, (products.timed(form, (9, 300, 20)), layer)):
        expected, _ = trial.reference()
        for run in plain_call(trial), *peers.peers(trial, 1).values():
            result = run()
            compare(as_array(result[0] if hasattr(result, "keys") else result), expected, 1e-4)


@pytest.mark.parametrize("turned", ["a", "b", "abc"])
def test_onnx_runtime_multiplies_column_major_bytes(turned):
    pytest.importorskip("onnxruntime")
    trial = products.timed(products.U8_TO_INT32._replace(turned=turned), (2, 5, 7, 9))
    (run := peers.peers(trial, 1)["ONNX Runtime"])()
    result = run.arrays[1]["out"]
    compare(result.mT if "c" in turned else result, *trial.reference())


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("detector", "float32"),
        ("segmenter", "transposed"),
        ("segmenter", "linear"),
        ("vit", "4bit"),
    ],
)
def test_the_swept_vision_networks_give_onnx_runtimes_results(kind, form):
    pytest.importorskip("onnxruntime")
    trial = network.timed_vision(kind, form, 8, 64, 2)
    trial.check(trial.call)


def last_is_fastest(timers, repetitions):
    """Makes PyTorch take its packed weights."""
    from ukern.harness.bench.timing import Timing

    return {name: Timing((-i,), 1) for i, name in enumerate(timers)}


def as_array(result):
    return np.asarray(result[0] if isinstance(result, list) else result)


def test_work_in_place_has_no_plain_call():
    assert plain_trial(CASES["qadd/49x512/in_place"].build()) is None
    trial = plain_trial(CASES["qadd/49x512"].build())
    trial.check(plain_call(trial))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_pytorch_convolves_on_packed_weights_in_the_same_layout(layer, layout, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("ukern.harness.bench.peers.libraries.timing.race", last_is_fastest)
    trial = convolutions.timed(layer, layout)
    result = peers.peers(trial, 1)["PyTorch"]().numpy()
    result = result.transpose(0, 2, 3, 1) if layout == "NHWC" else result
    assert result.flags.c_contiguous
    compare(result, *trial.reference())


@pytest.mark.parametrize("type", ["f32", "u8"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_onnx_runtime_gives_the_same_values_without_its_reorders(layer, layout, type):
    pytest.importorskip("onnxruntime")
    trial = convolutions.timed(layer, layout, type)
    runs = peers.peers(trial, 1)
    runs["ONNX Runtime"](), runs[peers.NO_REORDERS]()
    whole, inner = trial.kwargs["out"], runs[peers.NO_REORDERS].arrays[1]["out"]
    # Its own layout pads the channels with zeros.
    np.testing.assert_array_equal(np.sort(inner[inner != 0]), np.sort(whole[whole != 0]))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_openvino_convolves_in_float32_and_in_the_same_layout(layer, layout):
    pytest.importorskip("openvino")
    trial = convolutions.timed(layer, layout)
    for way in trial, plain_trial(trial):
        compare(peers.peers(way, 1)["OpenVINO"]()[0], *trial.reference())
