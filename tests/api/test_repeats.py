"""C serves a plain call that it has seen before, and never mistakes another for it."""

import gc
import inspect
import pickle
import sys
import sysconfig
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calls import Q, every_call
from numpy.testing import assert_array_equal

import ukern
from ukern.core.linking import link
from ukern.harness.operators import network


def python_calls(run):
    """The names of the Python functions that the second of two calls enters."""
    names = []
    run()
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        run()
    finally:
        sys.setprofile(None)
    return names[1:]


@every_call
@pytest.mark.parametrize("threads", [None, 2])
def test_a_repeated_call_runs_no_python(call, threads):
    x = call.matrix(20, 30)
    arguments, out = call.arguments(x), call(x)
    assert not python_calls(lambda: call.operator(*arguments, threads=threads))
    assert not python_calls(lambda: call.operator(*arguments, out=out))


def test_nor_do_settings_numbers_layers_and_models_need_any():
    x, bytes = np.ones((1, 3, 8, 8), "f4"), np.ones((4, 4), "u1")
    fixed, bias = ukern.FixedPoint(2**30, 1, 3), np.ones(4, "i4")
    assert not python_calls(lambda: ukern.transpose(x, [0, 2, 3, 1]))
    assert not python_calls(lambda: ukern.matmul(x, x, bias=1.5, clamp=(0, None)))
    assert not python_calls(lambda: ukern.qmatmul(bytes, bytes, 1, 2, fixed, bias=bias))
    conv = ukern.Conv2d(np.ones((4, 3, 3, 3), "f4"))
    trial = network.timed("mobilenet_v2", False, 0.35, 32)
    assert python_calls(lambda: conv(x)) == ["__call__"]
    assert python_calls(lambda: trial.operator(*trial.args)) == ["__call__"]


def test_one_array_twice_is_not_taken_for_two():
    a, b = np.full(9, 3, "u1"), np.full(9, 5, "u1")
    for _ in range(2):
        assert [ukern.qadd(*pair, Q, Q, Q)[0] for pair in ((a, a), (a, b), (b, b))] == [6, 8, 10]


def test_keywords_may_come_in_any_order():
    a, b, c = np.random.default_rng(0).integers(0, 9, (3, 5, 5)).astype("f4")
    for _ in range(2):
        assert_array_equal(ukern.matmul(a=a, b=b, bias=c), a @ b + c)
        assert_array_equal(ukern.matmul(bias=a, b=b, a=c), c @ b + a)
        assert_array_equal(ukern.matmul(a, b, out=np.empty_like(c), bias=c), a @ b + c)


def test_values_that_decide_the_result_are_read_on_every_call():
    x, clamp, rows = np.ones((2, 2), "f4"), np.array([0.0, 1.0]), [np.ones(2, "f4")]
    for value in (1, 1, 2, 2):
        clamp[1] = rows[0][:] = value
        assert ukern.matmul(x, x, clamp=clamp).max() == value
        assert ukern.matmul(x, x, bias=clamp, clamp=clamp).max() == value
        assert ukern.matmul(rows, x).max() == 2 * value
        assert ukern.matmul(x, x, bias=[0, value]).max() == 2 + value
        bytes = np.ones(2, "u1")
        assert ukern.qadd(bytes, bytes, ukern.Quant(value), Q, Q).max() == 1 + value


def test_a_call_that_was_refused_before_or_overlaps_now_is_still_checked():
    x, out = np.arange(16).reshape(4, 4), np.empty((4, 4), int)
    ukern.transpose(x, out=out), ukern.transpose(x, out=out, threads=1)
    assert_array_equal(ukern.transpose(x, out=x[:]), out)
    with pytest.raises(TypeError, match="threads"):
        ukern.transpose(x, out=out, threads=True)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ukern.transpose(x, out=out)


@pytest.mark.parametrize("side", [3, 200])
def test_a_result_has_its_own_inputs_dtype(side):
    noted = np.dtype("i1", metadata={"unit": "m"})
    dtypes = noted, "i1", noted, "l", "q", "M8[s]", "M8[ms]", [("a", noted)], [("a", "i1")]
    for dtype in map(np.dtype, dtypes * 2):
        result = ukern.transpose(np.zeros((side, 99), dtype)).dtype
        assert (result, result.char, result.metadata) == (dtype, dtype.char, dtype.metadata)
        assert not dtype.names or result["a"].metadata == dtype["a"].metadata


def test_a_record_array_with_a_field_called_mask_is_taken():
    records = np.rec.fromarrays(np.arange(12).reshape(2, 2, 3), names="value,mask")
    assert_array_equal(ukern.transpose(records), np.asarray(records).T)


@pytest.mark.parametrize("name", ["clamp", "layout", "stride", "bias", "side", "threads"])
def test_setting_an_attribute_that_would_be_ignored_is_an_error(name):
    weight = np.ones((4, 3, 3, 3), "f4")
    model = network.timed("mobilenet_v2", False, 0.35, 32).operator
    for holder in ukern.Conv2d(weight), ukern.pack(weight), model:
        with pytest.raises(AttributeError):
            setattr(holder, name, (0, 1))


def test_remembering_a_call_keeps_neither_arrays_nor_weights_alive():
    x, weights = np.ones((1, 3, 8, 8), "f4"), ukern.pack(np.ones((8, 8), "f4"))
    conv = ukern.Conv2d(np.ones((4, 3, 3, 3), "f4"))
    held = [weakref.ref(array) for array in (x, weights.data, conv._filter.packing.data)]
    gc.disable()
    try:
        for _ in range(2):
            held += weakref.ref(ukern.matmul(x, weights)), weakref.ref(conv(x))
        del x, weights, conv
        if sysconfig.get_config_var("Py_GIL_DISABLED"):  # there, only the collector frees a module
            gc.collect()
        assert not [reference for reference in held if reference() is not None]
    finally:
        gc.enable()


def test_the_operators_still_look_like_functions():
    assert pickle.loads(pickle.dumps(ukern.transpose)) is ukern.transpose
    assert str(inspect.signature(ukern.transpose)) == "(x, axes=None, *, out=None, threads=None)"
    assert ukern.matmul.__doc__.startswith("a @ b + bias")
    with pytest.raises(TypeError, match=r"transpose.*'axis'"):
        ukern.transpose(np.ones(3), axis=0)


def test_the_work_decides_whether_a_call_keeps_the_gil():
    onnx = pytest.importorskip("onnx")
    model = ukern.load(
        onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        pool (float[1, 1, 88, 88] x) => (float[1, 1, 87, 87] y) {
            y = MaxPool<kernel_shape = [88, 88], pads = [43, 43, 43, 43]>(x)
        }""")
    )
    x = np.ones((1, 1, 88, 88), "f4")
    assert not link(ukern.plan(model, x).program).call.brief
    assert link(ukern.plan(ukern.transpose, x[..., :8]).program).call.brief


def test_threads_share_the_known_calls_while_others_replace_them():
    def work(seed):
        for side in np.random.default_rng(seed).integers(1, 25, (1500, 2)).tolist():
            x = np.arange(side[0] * side[1]).reshape(side)
            assert (ukern.transpose(x) == x.T).all() and (ukern.transpose(x) == x.T).all()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
