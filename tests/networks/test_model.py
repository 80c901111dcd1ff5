"""A loaded model as its users meet it."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import (
    IMAGE,
    answer,
    assert_close,
    block,
    conv,
    floats,
    model,
    quantised_conv,
    rounded,
)  # fmt: skip

import ukern
from ukern.harness.cli import run
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

FREE = ("batch", 4, "height", "width")
BLOCK = model(block, FREE)
X = floats(*IMAGE)
F4 = np.dtype("f4")


@pytest.fixture(scope="module")
def net():
    return ukern.load(BLOCK.SerializeToString())


def two_ways():
    w = Writer()
    total = w("Add", conv(w, "a"), "b", output="file")
    w("Transpose", w("Relu", total), perm=[0, 2, 3, 1], output="allow_pickle")
    inputs = [Port("a", IMAGE, F4), Port("b", (4, 1, 1), F4)]
    return w.model(inputs, [Port(name, None, F4) for name in ("file", "allow_pickle", "a")])


def test_inputs_and_outputs_are_described(net):
    assert [tuple(port) for port in net.inputs] == [("x", FREE, F4)]
    assert [(p.name, p.shape, p.dtype) for p in net.outputs] == [("y", ("batch", 10), F4)]


def test_call_run_and_plan_agree(net):
    x = X.copy()
    plan, expected = ukern.plan(net, x), answer(BLOCK, X)
    for result in net(x), net.run({"x": x})["y"], plan(), net(x, out=floats(10, 1).T):
        assert_close(result, expected)
    x *= 2
    assert_close(plan(), answer(BLOCK, x))


def test_several_inputs_and_outputs():
    loaded, b = ukern.load(two_ways()), floats(4, 1, 1)
    total = answer(model(conv), X) + b
    expected = total, total.clip(0).transpose(0, 2, 3, 1), X
    by_name = loaded.run({"b": b, "a": X})
    assert list(by_name) == ["file", "allow_pickle", "a"]
    for result, wanted in zip([*loaded(X, b), *by_name.values()], 2 * expected, strict=True):
        assert_close(result, wanted)
        assert result.flags.c_contiguous and not np.shares_memory(result, X)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda x: x.astype("f8"),
        lambda x: x.astype(">f4"),
        lambda x: x.astype(">f8"),
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2),
    ],
)
def test_any_form_of_an_input_gives_the_same_result(net, form):
    assert_close(net(form(X)), net(X))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m(X[0]), ValueError, r"'x' must have shape \('batch', 4.*not \(4, 6, 6\)"),
        (lambda m: m(floats(1, 3, 6, 6)), ValueError, r"not \(1, 3, 6, 6\)"),
        (lambda m: m(floats(1, 4, 0, 6)), ValueError, "does not fit the 0×6 image"),
        (lambda m: m(X.astype("u1")), TypeError, "'x' must be float32, not uint8"),
        (lambda m: m("photo.jpg"), TypeError, "'x' must be float32"),
        (lambda m: m({"x": X}), TypeError, "model.run"),
        (lambda m: m(X, X), TypeError, r"\['x'\], but 2"),
        (lambda m: m.run({"input": X}), ValueError, r"\['x'\], not \['input'\]"),
        (lambda m: m.run(X), TypeError, "dict"),
        (lambda m: ukern.load(BLOCK, threads=0), ValueError, "threads"),
        (lambda m: ukern.load(BLOCK, max_bytes="1G"), TypeError, "max_bytes"),
        (lambda m: ukern.load(BLOCK, max_bytes=1000), ValueError, "max_bytes=1,000"),
        (lambda m: ukern.load(BLOCK, max_bytes=10**5)(floats(1, 4, 99, 99)), ValueError, "max_b"),
    ],
)
def test_bad_input_names_what_came_and_what_is_wanted(net, call, error, message):
    with pytest.raises(error, match=message):
        call(net)


def test_an_empty_batch_gives_an_empty_result(net):
    assert net(floats(0, 4, 6, 6)).shape == (0, 10)


@pytest.mark.parametrize("batch", [3, 8, 23])
def test_batches_run_in_chunks_with_the_same_bits_on_any_threads(net, batch):
    x = floats(batch, 4, *[150 if batch < 10 else 50] * 2)
    results = [net(x, threads=threads) for threads in (1, 2, 3)]
    assert_close(results[0], np.concatenate([net(item[None]) for item in x]))
    assert all(np.array_equal(result, results[0]) for result in results)
    larger = np.broadcast_to(x[0], (2000, *x.shape[1:]))
    assert ukern.plan(net, larger, threads=1).workspace_bytes < 8 << 20


def test_the_arena_is_reused():
    def blocks(count):
        def nodes(w, x):
            for _ in range(count):
                x = w("Add", conv(w, x), x)
            return x

        return ukern.plan(ukern.load(model(nodes)), X).workspace_bytes

    assert blocks(30) == blocks(5)


def test_eight_threads_share_one_model(net):
    inputs = [floats(1, 4, 20 + seed % 3, 20, seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(net, inputs))
    assert all(np.array_equal(y, net(x)) for x, y in zip(inputs, results, strict=True))


def test_a_run_allocates_only_its_outputs(net):
    x = floats(1, 4, 100, 100)
    net(x)
    tracemalloc.start()
    net(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4096


def test_nan_passes_through_a_fused_clamp():
    def nodes(w, x):
        return w("Clip", w("Conv", x, np.ones((1, 1, 1, 1), np.float32)), 0.0, 6.0)

    y = ukern.load(model(nodes, (1, 1, 1, 4)))([[[[np.nan, -2, 3, np.inf]]]])
    np.testing.assert_array_equal(y.ravel(), [np.nan, 0, 3, 6])


def test_a_pickled_model_repacks_for_another_isa_and_keeps_its_8_bit_results(python, tmp_path):
    def nodes(w, x):
        y = rounded(w, quantised_conv(w, rounded(w, x), 24))
        y = rounded(w, w("GlobalAveragePool", rounded(w, w("HardSwish", y), 0.03, 20)), 0.01, 9)
        return w("Reshape", y, w("Shape", y, end=2))

    loaded = ukern.load(model(nodes, FREE))
    (tmp_path / "model").write_bytes(pickle.dumps((loaded, 4 * X)))
    script = """
        import pickle, ukern
        model, x = pickle.load(open("model", "rb"))
        assert all("__scalar" in name for name in ukern.plan(model, x).kernels)
        print(model(x).tobytes().hex())
    """
    assert python(script, UKERN_MAX_ISA="scalar") == loaded(4 * X).tobytes().hex()


@pytest.mark.parametrize("batch", [1, 4])
def test_the_profile_has_every_convolution(net, batch):
    profile = ukern.plan(net, floats(batch, 4, 150, 150)).profile()
    layers = {layer.name: layer for layer in profile.layers}
    assert len(layers) == len(profile.layers)
    for node in BLOCK.graph.node:
        if node.op_type in ("Conv", "Gemm"):
            assert layers[node.name].kernels and layers[node.name].share > 0
            assert profile[node.name] > 0 and node.name in str(profile)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(two_ways().SerializeToString())
    np.save("a.npy", np.asfortranarray(X, "f8"))
    np.save("b.npy", floats(4, 1, 1))
    return tmp_path


def test_ukern_run_saves_every_output_by_name(files):
    assert run(["run", "m.onnx", "a.npy", "b.npy", "-o", "out.npz"]) == 0
    expected = ukern.load("m.onnx").run({"a": X, "b": floats(4, 1, 1)})
    with np.load("out.npz") as saved:
        assert saved.files == list(expected)
        for name, array in expected.items():
            assert_close(saved[name], array)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.npy -o out.npz", "['a', 'b']"),
        ("b.npy a.npy -o out.npz", "must have shape"),
        ("a.npy m.onnx -o out.npz", "'m.onnx' is not a .npy file"),
        ("a.npy absent.npy -o out.npz", "absent.npy"),
        ("a.npy b.npy -o b.npy", "would overwrite"),
    ],
)
def test_ukern_run_explains_and_loses_nothing(files, capsys, arguments, message):
    before = {path: path.read_bytes() for path in files.iterdir()}
    assert run(["run", "m.onnx", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in files.iterdir()}


def test_ukern_bench_gives_each_layer_of_a_file(files, capsys):
    assert run(["bench", "m.onnx", "--threads", "1"]) == 0
    assert "conv_0" in capsys.readouterr().out


def test_memory_does_not_grow_with_each_shape():
    loaded = ukern.load(model(lambda w, x: w("Relu", x), FREE))

    def held_after(widths):
        for width in widths:
            loaded(floats(1, 4, 3, width))
        gc.collect()  # it empties Python's free lists, which would count as held
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = held_after(range(1, 65)), held_after(range(65, 193))
    tracemalloc.stop()
    assert late < 1.5 * early


@pytest.mark.parametrize("op", ["GlobalAveragePool", "ReduceMean"])
def test_the_mean_of_a_large_image_stays_accurate(op):
    x = floats(1, 2, 700, 701) / 100 + 0.7
    y = ukern.load(model(lambda w, x: w(op, x), FREE[:1] + x.shape[1:]))(x)
    expected = x.mean((2, 3) if op == "GlobalAveragePool" else None, np.float64, keepdims=True)
    np.testing.assert_allclose(y, expected, rtol=1e-5)
