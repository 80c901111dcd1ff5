"""`ukern bench` on networks: a file's inputs, the runtimes' answers, and what a limit is of."""

import json
from dataclasses import replace

import numpy as np
import pytest

from ukern.core.methods import Method
from ukern.core.target import Target
from ukern.harness import terminal
from ukern.harness.bench import measuring, peers, summary
from ukern.harness.bench.answers import errors
from ukern.harness.bench.plain import plain_trial
from ukern.harness.bench.timing import Timing
from ukern.harness.operators import network
from ukern.harness.operators.convolutions import cases as convolutions
from ukern.harness.operators.networks.inputs import Given, inputs_for
from ukern.networks.tensors import Port

pytestmark = pytest.mark.host

F4, U1 = np.dtype("f4"), np.dtype("u1")
QUICK = "--threads", 1, "--passes", 1


@pytest.fixture
def two_ways(tmp_path, monkeypatch):
    """m.onnx, with inputs and outputs of two types and free sizes."""
    pytest.importorskip("onnx")
    from ukern.harness.operators.networks.writing import Writer

    w = Writer()
    w("Conv", "image", np.ones((4, 2, 1, 1), F4), output="features")
    w("Transpose", "bytes", perm=(1, 0), output="turned")
    inputs = Port("image", (1, 2, "h", "w"), F4), Port("bytes", ("m", "n"), U1)
    outputs = Port("features", (1, 4, "h", "w"), F4), Port("turned", ("n", "m"), U1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(w.model(inputs, outputs).SerializeToString())
    np.savez("x.npz", bytes=np.arange(6, dtype=U1).reshape(2, 3), image=np.ones((1, 2, 5, 7)))
    return tmp_path


def medians(path):
    entries = json.loads(path.read_text())["benchmarks"]
    return {e["run_name"]: e for e in entries if e.get("aggregate_name") == "median"}


@pytest.mark.parametrize(
    "options", [("--inputs", "x.npz"), ("--shape", "image=1x2x5x7", "--shape", "bytes=2x3")]
)
def test_a_file_is_timed_on_the_given_inputs_beside_the_runtimes(command, two_ways, options):
    pytest.importorskip("onnxruntime")
    status, output, _ = command("bench", "m.onnx", "--peers", *options, *QUICK, "--json", "r.json")
    assert status == 0 and "load and first call" in output
    found = medians(two_ways / "r.json")
    for name in "network/m.onnx/plain", "network/m.onnx/plain/ONNX Runtime":
        entry = found[name]
        assert entry["items_per_second"] * entry["real_time"] / 1e9 == pytest.approx(70 + 6)
        assert entry["mean_error"] <= entry["largest_error"] < 1e-6 and entry["start_seconds"] > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--inputs", "m.onnx"), "is not an .npz file"),
        (("--inputs", "other.npz"), "holds ['y']"),
        (("--inputs", "wide.npz"), "'bytes' must be uint8, not int64"),
        (("--inputs", "x.npz", "--json", "x.npz"), "would overwrite an input"),
        (("--shape", "1x2x5x7"), "must name one of the inputs"),
        (("--shape", "image=1x3x5x7"), "cannot take (1, 3, 5, 7)"),
    ],
)
def test_wrong_inputs_are_named(command, two_ways, options, words):
    np.savez("other.npz", y=np.ones(3))
    np.savez("wide.npz", image=np.ones((1, 2, 5, 7)), bytes=np.ones((2, 3), np.int64))
    status, _, message = command("bench", "m.onnx", *options, *QUICK)
    assert status == 2 and words in message


def test_a_models_options_need_a_model(command):
    assert "go with MODEL.onnx" in command("bench", "--precision", "bfloat16")[2]


def test_stand_ins_for_indices_and_masks_are_ones():
    (ids,) = inputs_for([Port("ids", (1, "n"), np.dtype("i8"))], Given(shapes=(("", (2, 3)),)))
    np.testing.assert_array_equal(ids, np.ones((2, 3), "i8"), strict=True)


def test_an_error_is_a_share_of_its_own_outputs_range():
    expected = np.array([0, 1000, 0, 2, np.inf, np.nan])
    outputs = np.array([1, 1000]), np.array([0, 1, np.inf, np.nan])
    assert errors(outputs, expected) == (1 / 8, 1 / 2)
    assert errors([np.array([np.nan, 1])], np.array([0, 1])) == (np.inf, np.inf)


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0"])
def test_every_runtime_gives_a_float_networks_answer(name):
    for module in "ncnn", "pnnx", "onnxruntime", "openvino":
        pytest.importorskip(module)
    trial = plain_trial(network.timed(name, width=0.25, resolution=64))
    runs = peers.peers(trial, 1)
    assert list(runs) == ["ONNX Runtime", "OpenVINO", "ncnn"]
    for run in runs.values():
        trial.check(run)


def test_bfloat16_races_openvino_alone():
    pytest.importorskip("openvino")
    trial = network.timed("mobilenet_v2", False, 0.35, 32, method=Method(precision="bfloat16"))
    assert list(peers.peers(trial, 1)) == ["OpenVINO"]
    trial.check(trial.call)


def test_a_bfloat16_list_says_when_it_ran_in_float32(monkeypatch):
    row = measuring.Row("n", "n", "networks, bfloat16", "ukern", timing=Timing((1.0,), 1), limit=1)

    def warned(row, gains):
        monkeypatch.setattr(Target, "gains_by_bfloat16", gains)
        return "No bfloat16 instructions" in terminal.plain(summary.report([row]))

    assert warned(row, False) and not warned(row, True)
    assert not warned(replace(row, group="networks, float32"), False)


def test_the_longer_lists_run_beside_peers_or_by_name():
    def names(pattern, with_peers):
        return {race.args[0].name for race in measuring.operator_races(pattern, [1], with_peers)}

    longer = {"network/resnet50/float32", "conv/3x3_nhwc/64to64_56x56_k3"}
    assert not longer & names(None, False)
    assert longer <= names(None, True) and longer <= names("resnet50|3x3", False)


def test_a_file_that_numpy_cannot_evaluate_is_checked_by_onnx_runtime(two_ways, monkeypatch):
    pytest.importorskip("onnxruntime")

    def refuse(*_):
        raise NotImplementedError("no such operator")

    monkeypatch.setattr(network, "evaluate", refuse)
    trial = network.file_case("m.onnx", Given("x.npz")).build()
    np.testing.assert_array_equal(trial.reference()[0], [2] * 140 + [0, 3, 1, 4, 2, 5])
    trial.check(trial.call)


def test_winograd_is_held_to_the_limit_of_its_own_multiply_adds():
    trial = convolutions.timed(convolutions.Layer(64, 64, 56, 3), "NHWC")
    row = measuring.own_row("n", "g", trial, trial.plan())
    assert row.done.multiply_adds < trial.work.multiply_adds / 2
    row = replace(row, work=trial.work, timing=Timing((1.0,), 1), limit=1)
    assert "Winograd does fewer" in terminal.plain(summary.report([row]))
    strided = convolutions.timed(convolutions.Layer(64, 64, 56, 3, 2), "NHWC")
    assert measuring.own_row("n", "g", strided, strided.plan()).done is None


@pytest.mark.parametrize("storage", ["int8", "4bit"])
def test_a_file_that_rounds_its_activations_is_checked_and_its_work_counted(tmp_path, storage):
    pytest.importorskip("onnx")
    from ukern.harness.operators.networks.transformers import Sizes, transformer

    path = tmp_path / "m.onnx"
    path.write_bytes(transformer("encoder", storage, Sizes(3, 4, 4, 32, 256)).SerializeToString())
    trial = network.file_case(str(path)).build()
    trial.check(trial.call)
    assert trial.work.multiply_adds == 3 * 224 * (4 * 128 * 128 + 2 * 128 * 256)
