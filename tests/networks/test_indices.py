"""Gathers and scatters whose indices are data."""

import numpy as np
import pytest
from small_models import floats, model, rounded

import ukern
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

TABLE = np.float32([10, 20, 30])


def lookup(table, then=lambda w, y: y):
    def build(w, x):
        return then(w, w("Gather", table, x, output="embed"))

    return ukern.load(model(build, None, dtype="i8"))


def test_negative_indices_count_from_the_end():
    assert lookup(TABLE)(np.array([-1, 0])).tolist() == [30, 10]


@pytest.mark.parametrize("index", [3, -4, 2**32, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_names_its_node_however_it_is_called(index):
    loaded, ids = lookup(TABLE), np.array([1, 2])
    plan = ukern.plan(loaded, ids)
    for call in lambda: loaded(ids), plan, lambda: loaded(ids, out=np.empty(2, "f4")):
        for _ in range(3):
            assert call().tolist() == [20, 30]
        ids[1] = index
        for failing in call, plan.profile:
            with pytest.raises(ValueError, match=r"Gather 'embed' has an index outside .* 3$"):
                failing()
        ids[1] = 2


def test_a_constant_index_out_of_range_is_refused_at_once():
    with pytest.raises(ValueError, match=r"'pick'.*the index 3 is outside"):
        ukern.load(model(lambda w, x: w("Gather", x, np.array([0, 3]), output="pick"), (3,)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(4000,), (1, 4000), (37, 300)])
def test_threads_and_chunks_report_a_bad_index(shape, threads):
    table, ids = floats(37, 512), np.random.default_rng(0).integers(-37, 37, shape)
    loaded = lookup(table, then=lambda w, y: w("Relu", y))
    np.testing.assert_array_equal(loaded(ids, threads=threads), np.maximum(table[ids], 0))
    if shape[0] > 1:
        assert ukern.plan(loaded, ids).program.steps[0].driver == "chunks"
    for at in 0, ids.size // 2, -1:
        wrong = ids.copy()
        wrong.flat[at] = 37
        with pytest.raises(ValueError, match="'embed'"):
            loaded(wrong, threads=threads)


def test_a_computed_index_names_the_node_that_it_fails():
    def build(w, x):
        first = w("Gather", np.array([0, 7]), x, output="first")
        return w("Gather", TABLE, first, output="second")

    loaded = ukern.load(model(build, None, dtype="i8"))
    for index, name in (2, "first"), (1, "second"):
        with pytest.raises(ValueError, match=name):
            loaded(np.array([0, index]))


@pytest.mark.parametrize(
    ("op", "shape", "axis"),
    [("Gather", (64,), 0), ("Gather", (64,), 1), ("GatherElements", (64, 64, 256), 0)],
)
def test_inputs_that_only_look_like_one_batch_run_whole(op, shape, axis):
    w = Writer()
    y = w("Relu", w(op, "x", "at", axis=axis))
    inputs = [Port("x", None, np.dtype("f4")), Port("at", None, np.dtype("i4"))]
    loaded = ukern.load(w.model(inputs, [Port(y, None, np.dtype("f4"))]))
    x, at = floats(64, 64, 256), np.random.default_rng(0).integers(0, 64, shape, np.int32)
    expected = (np.take if op == "Gather" else np.take_along_axis)(x, at, axis)
    np.testing.assert_array_equal(loaded(x, at), np.maximum(expected, 0))


def test_the_indices_of_one_place_are_no_batch():
    table = floats(1, 1, 2, 200_000)
    loaded = ukern.load(model(lambda w, x: w("GatherND", table, x), None, dtype="i8"))
    np.testing.assert_array_equal(loaded(np.array([0, -1])), table[0, 0])
    with pytest.raises(ValueError, match="GatherND"):
        loaded(np.array([0, 1]))


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("axis", [None, 0, 1, "after"])
def test_a_quantised_table_is_held_once_in_8_bits(dtype, axis):
    values = (floats(400, 300) * 127).astype("i1").view(dtype)
    shape = {0: (400, 1), 1: (1, 300)}.get(axis, (1, 1))
    scales, zeros = 2 + floats(*shape), (5 + floats(*shape) * 5).astype(dtype)
    quant = scales.squeeze(), zeros.squeeze()

    def build(w, x):
        if axis == "after":
            table = w.constant(values)
            return [w("DequantizeLinear", w("Gather", table, x), *quant) for _ in range(2)]
        table = w("DequantizeLinear", values, *quant, axis=axis or 0)
        return [w("Gather", table, x) for _ in range(2)]

    loaded, ids = ukern.load(model(build, None, dtype="i8")), np.array([[399, -7, 0]])
    for result in loaded(ids):
        np.testing.assert_array_equal(result, ((values.astype("f4") - zeros) * scales)[ids])
    assert loaded.nbytes < 1.2 * values.size


def test_a_float16_table_is_gathered_and_then_widened():
    table = floats(400, 300).astype("f2")
    proto = model(lambda w, x: w("Cast", w("Gather", table, x), to=1), None, dtype="i8")
    loaded, ids = ukern.load(proto), np.array([[399, -7, 0]])
    np.testing.assert_array_equal(loaded(ids), table[ids].astype("f4"), strict=True)
    assert loaded.nbytes < 1.2 * table.nbytes


def test_a_float_table_is_not_quantised_whole_for_each_call():
    loaded = lookup(floats(1000, 64), then=rounded)
    assert ukern.plan(loaded, np.array([1, 2])).workspace_bytes < 4096


def test_a_scatter_checks_its_indices_too():
    def build(w, x):
        return w("ScatterND", TABLE, x, np.float32([1, 2]), reduction="add", output="put")

    loaded = ukern.load(model(build, None, dtype="i8"))
    assert loaded(np.array([[-1], [2]])).tolist() == [10, 20, 33]
    with pytest.raises(ValueError, match="ScatterND 'put'"):
        loaded(np.array([[0], [3]]))


@pytest.mark.parametrize(("opset", "last"), [(9, [5, 5, 5]), (11, [5, 5, 7])])
def test_one_hot_leaves_unknown_classes_cold(opset, last):
    proto = model(
        lambda w, x: w("OneHot", x, np.array(3), np.float32([5, 7])), None, opset, dtype="i8"
    )
    assert ukern.load(proto)(np.array([1, 3, -1])).tolist() == [[5, 7, 5], [5, 5, 5], last]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u1", "i2", "i4", "i8", "u8"])
@pytest.mark.parametrize(("largest", "k"), [(1, 1), (1, 17), (0, 17), (0, 60)])
def test_top_k_is_a_stable_sort(dtype, largest, k):
    x = (floats(3, 60, 2) * 9).round().astype("f4" if "f" in dtype else "i8").astype(dtype)
    if "f" in dtype:
        x[0, :4, 0] = -np.nan, np.inf, -np.inf, np.nan
    w = Writer()
    names = w.several(2, "TopK", "x", np.array([k]), axis=1, largest=largest)
    outputs = [Port(n, None, np.dtype(t)) for n, t in zip(names, (dtype, "i8"), strict=True)]
    values, positions = ukern.load(w.model([Port("x", None, x.dtype)], outputs))(x)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    expected = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
    np.testing.assert_array_equal(positions, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, 1))
