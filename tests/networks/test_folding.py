"""What depends only on constants and shapes. tests/models/ holds every operator to ONNX Runtime."""

import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper
from small_models import floats, model

import ukern

ZEROS, FOUR = np.zeros((1, 2, 3), np.float32), np.arange(4)


def folded(nodes, opset=19, out="f4"):
    loaded = ukern.load(model(lambda w, x: nodes(w), (1,), opset, out=out))
    result = loaded([0])
    assert loaded.outputs[0].shape == result.shape
    return result


@pytest.mark.parametrize(
    ("opset", "nodes", "expected"),
    [
        (11, lambda w: w("Softmax", ZEROS), ZEROS + 1 / 6),
        (13, lambda w: w("Softmax", ZEROS), ZEROS + 1 / 3),
        (11, lambda w: w("Unsqueeze", FOUR, axes=[-2, -1]), FOUR.reshape(4, 1, 1)),
        (13, lambda w: w("Unsqueeze", FOUR, [2, 0]), FOUR.reshape(1, 4, 1)),
        (11, lambda w: w("Slice", FOUR + 5, [-10], [-20], [0], [-1]), [5]),
        (11, lambda w: w("Slice", FOUR, [9], [-(2**63)], [0], [-2]), [3, 1]),
        (9, lambda w: w("Slice", FOUR, starts=[-10], ends=[-1]), [0, 1, 2]),
        (11, lambda w: w("Div", [-7, 7, -7, 2**62 + 1], [2, -2, -2, 1]), [-3, -3, 3, 2**62 + 1]),
        (13, lambda w: w("ReduceMean", [[-3, -4]], axes=[1]), [[-3]]),
        (13, lambda w: w("Mod", [-7, 7], [2, -2]), [1, -1]),
        (13, lambda w: w("Pow", [3, -1, 2], [39, -3, -1]), [3**39, -1, 0]),
        (13, lambda w: w("Pad", FOUR, [-1, 2], mode="reflect"), [1, 2, 3, 2, 1]),
        (13, lambda w: w("Gather", FOUR, [-1, 0]), [3, 0]),
    ],
)
def test_constants_fold_as_their_opset_says(opset, nodes, expected):
    expected = np.asarray(expected)
    np.testing.assert_array_equal(folded(nodes, opset, expected.dtype), expected, strict=True)


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        (lambda w: w("Gather", FOUR, 4), "index 4 is outside an axis of length 4"),
        (lambda w: w("Div", FOUR, 0), "divides an integer by zero"),
        (lambda w: w("ArgMax", FOUR, keepdims=2), "keepdims=2"),
        (lambda w: w("Add", FOUR, 1.0), "Add: .*type"),
        (lambda w: w("Add", FOUR, [1, 2]), "do not broadcast"),
        (lambda w: w("Range", 0, 2**62, 1), "max_bytes"),
        (lambda w: w("Tile", FOUR, [2**40]), "max_bytes"),
        (lambda w: w("Expand", FOUR, [2**40, 1]), "max_bytes"),
        (lambda w: w("Pad", FOUR, [2**40, 0]), "max_bytes"),
        (lambda w: w("Add", w("Range", 0, 2**18, 1), np.zeros((2**18, 1), "i8")), "max_bytes"),
    ],
)
def test_what_cannot_be_folded_says_why(nodes, reason):
    with pytest.raises(ValueError, match=reason):
        folded(nodes, out="i8")


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_an_8_bit_table_sliced_by_a_free_size_is_dequantised(dtype):
    table = np.array([0, 100, 200, 255, 7], np.uint8).view(dtype)

    def nodes(w, x):
        part = w("Slice", table, [0], w("Shape", x))
        return w("Add", x, w("DequantizeLinear", part, 0.5, np.array(3, dtype)))

    loaded = pickle.loads(pickle.dumps(ukern.load(model(nodes, ("n",)))))
    for n in 2, 5:
        assert loaded(np.ones(n)).tolist() == (1 + (table[:n] - 3.0) / 2).tolist()


def test_a_size_of_the_wrong_type_is_refused_at_load_by_its_own_type():
    with pytest.raises(
        ValueError, match="Add: its inputs must have one type, not float32 and int64"
    ):
        ukern.load(model(lambda w, x: w("Add", x, w("Shape", x)), ("n",)))


def test_a_size_is_cast_like_a_run_time_tensor():
    proto = model(lambda w, x: w("Div", x, w("CastLike", w("Size", x), x)), ("n",))
    assert ukern.load(proto)(np.ones(4)).tolist() == [0.25] * 4


@pytest.mark.parametrize("first", ["unused", "a"])
def test_each_part_of_a_split_shape_follows_the_input(first):
    def nodes(w, x):
        sizes = w("Cast", w("Shape", x), to=TensorProto.FLOAT)
        w.nodes.append(helper.make_node("Split", [sizes], [first, "b", "c"], num_outputs=3))
        return w("Concat", "c", "b", *["a"] * (first == "a"), axis=0)

    y = ukern.load(model(nodes, ("l", "m", "n")))(floats(2, 3, 4))
    assert y.tolist() == [4, 3, 2][: 2 + (first == "a")]
