"""ONNX as exporters write it, and files that must be refused."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper
from small_models import (
    IMAGE,
    answer,
    assert_close,
    block,
    check,
    conv,
    floats,
    model,
    quantised_conv,
    rounded,
)  # fmt: skip

import ukern
from ukern.networks.onnx.wire import split

X = floats(*IMAGE) * 4


@pytest.mark.parametrize(
    ("auto_pad", "pads"),
    [("SAME_UPPER", [0, 0, 1, 1]), ("SAME_LOWER", [1, 1, 0, 0]), ("VALID", [0, 0, 0, 0])],
)
def test_auto_pad_means_these_pads(auto_pad, pads):
    automatic = model(lambda w, x: conv(w, x, strides=[2, 2], auto_pad=auto_pad))
    explicit = model(lambda w, x: conv(w, x, strides=[2, 2], pads=pads))
    assert_close(ukern.load(automatic)(X), answer(explicit, X))


@pytest.mark.parametrize(
    ("opset", "nodes", "expected"),
    [
        (7, lambda w, x: w("Clip", x, min=-1.0, max=2.0), X.clip(-1, 2)),
        (11, lambda w, x: w("Clip", x, -1.0, 2.0), X.clip(-1, 2)),
        (13, lambda w, x: w("Clip", x, "", 2.0), X.clip(None, 2)),
        (13, lambda w, x: w("ReduceMean", x, axes=[1, -1], keepdims=0), X.mean((1, 3))),
        (18, lambda w, x: w("ReduceMean", x, [1, -1], keepdims=0), X.mean((1, 3))),
        (18, lambda w, x: w("ReduceMean", x), X.mean(keepdims=True)),
        (18, lambda w, x: w("ReduceMean", x, noop_with_empty_axes=1), X),
        (7, lambda w, x: w("HardSigmoid", x), (X * 0.2 + 0.5).clip(0, 1)),
        (7, lambda w, x: w("HardSigmoid", x, alpha=0.5, beta=0.25), (X / 2 + 0.25).clip(0, 1)),
        (11, lambda w, x: w("Softmax", x), np.exp(X) / np.exp(X).sum()),
        (13, lambda w, x: w("Softmax", x), np.exp(X) / np.exp(X).sum(-1, keepdims=True)),
        (7, lambda w, x: w("Reshape", x, [0, 0, -1]), X.reshape(1, 4, 36)),
        (11, lambda w, x: w("Squeeze", x), X[0]),
        (7, lambda w, x: w("Pad", x, pads=[0, 0, -1, 0, 0, 0, 0, -2]), X[:, :, 1:, :-2]),
        (7, lambda w, x: w("Dropout", x, ratio=0.5), X),
    ],
)
def test_the_files_own_opset_decides(opset, nodes, expected):
    assert_close(ukern.load(model(nodes, opset=opset))(X), expected)


def test_a_computed_reshape_follows_each_input():
    def nodes(w, x):
        batch = w("Unsqueeze", w("Gather", w("Shape", x), 0), [0])
        return w("Reshape", conv(w, x), w("Concat", batch, [-1], axis=0))

    proto = model(nodes, ("batch", 4, "height", "width"))
    loaded = ukern.load(proto)
    for x in floats(1, 4, 5, 3), floats(3, 4, 2, 7):
        assert_close(loaded(x), answer(proto, x))


def test_weights_listed_as_inputs_and_unused_opsets_are_no_inputs():
    proto = model(conv)
    for tensor in proto.graph.initializer:
        proto.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    expected = answer(proto, X)
    proto.opset_import.append(helper.make_opsetid("com.example", 99))
    loaded = ukern.load(proto)
    assert [port.name for port in loaded.inputs] == ["x"]
    assert_close(loaded(X), expected)


def test_what_tf2onnx_writes_runs_with_no_copy_between_layers():
    def nodes(w, x):
        y = conv(w, w("Transpose", x, perm=[0, 3, 1, 2]), 16, auto_pad="SAME_UPPER", strides=[2, 2])
        y = w("Transpose", w("Mul", y, floats(1, 16, 1, 1)), perm=[0, 2, 3, 1])
        y = w("Mul", y, w("Mul", w("Clip", w("Add", y, 3.0), 0.0, 6.0), 1 / 6))
        y = w("Transpose", w("Pad", y, [0, 0, 0, 0, 0, 1, 1, 0]), perm=[0, 3, 1, 2])
        y = w("GlobalAveragePool", conv(w, y, 16, 16, group=16, auto_pad="VALID"))
        return w(
            "Softmax", w("Add", w("MatMul", w("Squeeze", y, [2, 3]), floats(16, 5)), floats(5))
        )

    x = floats(1, 8, 8, 4)
    plan = ukern.plan(check(model(nodes, ("unk__1", 8, 8, 4)), x), x)
    assert not [name for name in plan.kernels if "transpose" in name or "swish" in name]
    assert not [name for name in plan.profile() if name.startswith(("pad", "mul", "transpose"))]


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_8_bit_inputs_and_outputs_keep_their_type(dtype):
    def nodes(w, x):
        quant = 1 / 16, np.array(5, dtype)
        return w("QuantizeLinear", quantised_conv(w, w("DequantizeLinear", x, *quant)), *quant)

    check(model(nodes, dtype=dtype, out=dtype), (floats(*IMAGE) * 127).astype("i1").view(dtype))


def test_quantised_padding_is_the_zero_point():
    def nodes(w, x):
        weight = w("DequantizeLinear", np.ones((1, 1, 3, 3), np.int8), 1.0)
        return rounded(w, w("Conv", rounded(w, x, 1.0), weight, pads=[1] * 4), 1.0, 0)

    y = ukern.load(model(nodes, (1, 1, 3, 3)))(np.full((1, 1, 3, 3), 2.0))
    assert y[0, 0].tolist() == [[8, 12, 8], [12, 18, 12], [8, 12, 8]]


def test_a_huge_bias_does_not_wrap():
    def nodes(w, x):
        weight = w("DequantizeLinear", np.full((16384, 1), 255, np.uint8), 1.0)
        bias = w("DequantizeLinear", np.int32([2**31 - 1]), 1.0)
        y = w("Gemm", w("DequantizeLinear", x, 1.0), weight, bias)
        return w("QuantizeLinear", y, 2.0**24)

    loaded = ukern.load(model(nodes, (1, 16384), dtype="u1", out="u1"))
    assert loaded(np.full((1, 16384), 255, np.uint8)).item() == 192


@pytest.fixture
def external(tmp_path, monkeypatch):
    """sub/m.onnx with its weights beside it, seen from the folder above."""
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path)
    options = {"save_as_external_data": True, "location": "m.onnx.data", "size_threshold": 0}
    onnx.save(model(block), tmp_path / "sub" / "m.onnx", **options)
    return tmp_path / "sub" / "m.onnx.data"


def test_external_weights_load_from_another_folder(external):
    assert_close(ukern.load("sub/m.onnx")(X), answer(model(block), X))


@pytest.fixture
def snapshot(external, tmp_path):
    """The same files as Hugging Face's cache holds them."""
    folder = tmp_path / "models--a--b" / "snapshots" / "0123" / "onnx"
    folder.mkdir(parents=True)
    (blobs := folder.parents[2] / "blobs").mkdir()
    for blob, path in ("aa", external), ("bb", external.with_name("m.onnx")):
        path.rename(blobs / blob)
        (folder / path.name).symlink_to(f"../../../blobs/{blob}")
    return folder


@pytest.mark.parametrize("shared", [[], ["aa"], ["aa", "bb"]])
def test_external_weights_load_from_hugging_faces_cache(snapshot, tmp_path, shared):
    for name in shared:  # with other repositories
        blob, store = tmp_path / "models--a--b" / "blobs" / name, tmp_path / "blobs" / name
        store.mkdir(parents=True)
        blob.rename(store / "hash")
        blob.symlink_to(f"../../blobs/{name}/hash")
    assert_close(ukern.load(snapshot / "m.onnx")(X), answer(model(block), X))


def test_external_weights_load_with_a_second_hard_link_and_through_a_linked_folder(external):
    os.link(external, "backup")
    os.symlink("sub", "alias")
    assert_close(ukern.load("alias/m.onnx")(X), answer(model(block), X))


@pytest.mark.parametrize("target", ["private", "other/blobs/aa", "models--a--b/blobs/aa"])
def test_a_link_to_anywhere_else_is_refused(snapshot, tmp_path, target):
    data, source, target = snapshot / "m.onnx.data", snapshot / "m.onnx", tmp_path / target
    if target.exists():  # then it is the model that is not in the cache
        source.resolve().replace(source)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        data.resolve().rename(target)
        (blob := data.resolve()).symlink_to(target)
        assert blob.parent.name == "blobs"
    with pytest.raises(ValueError, match=r"m\.onnx\.data.*link that leads out"):
        ukern.load(source)


def test_external_weights_that_are_no_plain_file_are_refused(external):
    external.unlink()
    os.mkfifo(external)
    with pytest.raises(ValueError, match="not a plain file"):
        ukern.load("sub/m.onnx")


@pytest.mark.parametrize("fault", ["missing", "short", "outside", "no folder"])
def test_bad_external_weights_are_named(external, fault):
    source = external.with_name("m.onnx")
    if fault == "missing":
        external.unlink()
    elif fault == "short":
        external.write_bytes(external.read_bytes()[:-4])
    elif fault == "outside":
        external.rename(external.name)
        proto = onnx.load(source, load_external_data=False)
        for tensor in proto.graph.initializer:
            tensor.external_data[0].value = "../m.onnx.data"
        source.write_bytes(proto.SerializeToString())
    else:
        source = source.read_bytes()
    with pytest.raises(ValueError, match=r"m\.onnx\.data"):
        ukern.load(source)


def refusal(proto):
    with pytest.raises(ValueError, match="cannot run") as error:
        ukern.load(proto)
    return str(error.value)


def test_one_error_names_every_unsupported_type_and_attribute():
    def nodes(w, x):
        y = w("Det", w("GridSample", x, x, output="first"), output="second\x1b[2J")
        y = w("MaxPool", y, kernel_shape=[2] * 4, output="cube")
        return w("Relu", y, surprise=1)

    text = refusal(model(nodes))
    for word in "GridSample", "first", "Det", "second", "cube", "kernel_shape", "surprise":
        assert word in text
    assert "\x1b" not in text


def test_a_refusal_gives_each_type_once_with_a_count_and_an_example():
    def nodes(w, x):
        for i in range(300):
            x = w("Relu", w("Det", x), **{f"surprise{i}": 1})
        return x

    _, first, second = refusal(model(nodes)).splitlines()
    assert first == "  Det: the operator is not supported (300, such as 'det_0')"
    assert second.endswith("surprise0 for operator Relu (300, such as 'relu_1')")


def test_what_follows_from_a_refused_node_is_not_refused_for_it():
    def nodes(w, x):
        return w("Conv", x, w("Reshape", w("Det", floats(16, 2, 2)), [4, 4, 1, 1]))

    assert "Conv" not in refusal(model(nodes))


def test_a_refusal_is_short_however_many_and_long_the_names():
    def nodes(w, x):
        for i in range(500):
            x = w(f"Odd{i}" + "d" * 1000, x)
        return x

    text = refusal(model(nodes))
    assert len(text) < 6000
    assert "and 470 more types" in text


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (lambda w, x: w("Loop", x), "Loop: control flow"),
        (lambda w, x: w("LSTM", x, x, x), "LSTM: recurrent layers"),
        (lambda w, x: w("NonZero", x), "NonZero: its result's shape depends on data"),
        (lambda w, x: w("Reshape", x, w("Cast", x, to=7)), "Reshape: its shape .* not on data"),
    ],
)
def test_a_refusal_says_which_kind_of_model_does_not_load(nodes, words):
    with pytest.raises(ValueError, match=words):
        ukern.load(model(nodes))


def test_unused_inputs_and_initializers_block_nothing():
    proto, types = model(lambda w, x: w("Relu", x)), onnx.TensorProto
    graph = proto.graph
    graph.input.insert(0, helper.make_tensor_value_info("text", types.STRING, [1]))
    graph.input.append(helper.make_tensor_sequence_value_info("list", types.FLOAT, None))
    graph.input.append(helper.make_tensor_value_info("spare", types.FLOAT, [1]))
    graph.initializer.add(name="odd", data_type=999, dims=[2**40])
    graph.sparse_initializer.add(dims=[9]).values.name = "sparse"
    loaded, y = ukern.load(proto), X.clip(0)
    assert [port.name for port in loaded.inputs] == ["x", "spare"]
    assert_close(loaded(X, [0.0]), y)
    assert_close(loaded(["a"], X, [], [0.0]), y)
    for extra in {}, {"text": ["a"], "list": []}:
        assert_close(loaded.run({"x": X, "spare": [0.0], **extra})["relu_0"], y)


def test_outputs_names_any_tensors_and_needs_only_their_nodes_and_inputs():
    def nodes(w, x):
        y = w("Relu", w("Conv", x, floats(4, 4, 1, 1), output="fused"), output="active")
        w("Shape", y, output="size")
        return w("Det", w("Add", y, "other"))

    proto = model(nodes, ("n", 4, 6, 6))
    proto.graph.input.append(helper.make_tensor_value_info("other", 1, [1]))
    loaded = ukern.load(proto, outputs=["active", "fused", "x", "constant0", "size"])
    assert [port.name for port in loaded.inputs] == ["x"]
    assert loaded.outputs[0] == ("active", ("n", 4, 6, 6), np.float32)
    y = np.einsum("oi,nihw->nohw", floats(4, 4, 1, 1)[:, :, 0, 0], X)
    expected = y.clip(0), y, X, floats(4, 4, 1, 1), np.array(IMAGE)
    for results in loaded(X), loaded(X, [1.0]), loaded.run({"x": X, "other": [1.0]}).values():
        for result, right in zip(results, expected, strict=True):
            assert_close(result, right)
    assert_close(ukern.load(proto, outputs="fused")(X), y)


@pytest.mark.parametrize(
    ("outputs", "error", "words"),
    [
        (["conv_1"], ValueError, r"'conv_1', which is no tensor .* \['conv_0'"),
        ([], ValueError, "at least one"),
        (["x", "x"], ValueError, "none twice"),
        ([0], TypeError, "names, not int"),
    ],
)
def test_bad_outputs_are_named(outputs, error, words):
    with pytest.raises(error, match=words):
        ukern.load(model(conv), outputs=outputs)


@pytest.mark.parametrize("opset", [6, onnx.defs.onnx_opset_version() + 1])
def test_opsets_out_of_range_are_refused(opset):
    proto = model(conv)
    proto.opset_import[0].version = opset
    with pytest.raises(ValueError, match=f"opset {opset}"):
        ukern.load(proto)


def test_files_that_are_no_models_are_named(tmp_path):
    whole, path = model(block).SerializeToString(), tmp_path / "bad.onnx"
    for data in b"", whole[: len(whole) // 2], whole[:-6], b"<html>Not found</html>":
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"bad\.onnx' is not an ONNX model"):
            ukern.load(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        ukern.load(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="path, bytes or a ModelProto"):
        ukern.load(3)


@pytest.mark.parametrize(
    "nodes",
    [
        lambda w, x: w("Add", x, w("ConstantOfShape", [2**20, 2**20, 1, 1, 1, 1])),
        lambda w, x: w("Pad", x, [0, 0, 0, 0, 0, 0, 2**20, 2**20]),
        lambda w, x: w("GlobalAveragePool", conv(w, x, pads=[60000] * 4)),
    ],
)
def test_a_small_file_cannot_ask_for_huge_memory(nodes):
    with pytest.raises(ValueError, match="max_bytes=8,589,934,592"):
        ukern.load(model(nodes))


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_large_weights_are_read_in_place_and_not_kept(dtype):
    weight, shift = floats(6, 4000).astype(dtype), floats(6, 4000)

    def nodes(w, x):
        return w("Add", w("MatMul", x, w("Cast", weight, to=onnx.TensorProto.FLOAT)), shift)

    data = bytearray(model(nodes).SerializeToString())
    assert [bytes(raw) for raw in split(memoryview(data))[1].values()] == [
        weight.tobytes(),
        shift.tobytes(),
    ]
    loaded = ukern.load(data)
    with pytest.raises(ValueError, match="cut short"):
        ukern.load(data[:30000])
    data.clear()  # which fails while any view of it lives
    assert_close(loaded(X), X @ weight.astype("f4") + shift)
