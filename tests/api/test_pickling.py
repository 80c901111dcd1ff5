"""Packed weights, convolutions and models travel, and are packed anew for the CPU they reach."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ukern
from ukern import Conv2d, FixedPoint, Quant
from ukern.harness.memory import random_array as array
from ukern.harness.operators import network

QUANTS = {
    "input_quant": Quant(0.1, 9),
    "weight_quant": Quant([0.01] * 24),
    "out_quant": Quant(3, 99),
}


def with_weights(operator, a, b, side, *quants):
    a, b = (ukern.pack(a, side), b) if side == "left" else (a, ukern.pack(b))
    return partial(operator, a, b, *quants)


def conv(weight, x, bias=None, **options):
    return partial(Conv2d(weight, bias, **options), x)


def model(int8):
    trial = network.timed("mobilenet_v3_small", int8, 0.35, 32)
    return partial(trial.operator, *trial.args)


# Each makes a call that has its arguments.
CALLS = {
    "float32": lambda: with_weights(
        ukern.matmul, array((5, 70), "f4"), array((70, 83), "f4"), "right"
    ),
    "float16, left": lambda: with_weights(
        ukern.matmul, array((83, 70), "f2"), array((70, 5), "f4"), "left"
    ),
    "float64, batch": lambda: with_weights(
        ukern.matmul, array((5, 9), "f8"), array((2, 9, 33), "f8"), "right"
    ),
    "uint8": lambda: with_weights(
        ukern.qmatmul, array((5, 70), "u1"), array((70, 83), "u1"), "right", 3, 200
    ),
    "int8, left": lambda: with_weights(
        ukern.qmatmul,
        array((83, 70), "i1"),
        array((70, 5), "u1"),
        "left",
        -3,
        7,
        FixedPoint(2**30, 9, 1),
    ),
    "1x1": lambda: conv(
        array((24, 10, 1, 1), "f4"), array((1, 10, 9, 9), "f4"), array((24,), "f4")
    ),
    "grouped": lambda: conv(
        array((24, 5, 3, 3), "f4"), array((2, 10, 9, 9), "f4"), groups=2, stride=2, clamp=(0, 1)
    ),
    "depthwise": lambda: conv(
        array((24, 1, 3, 3), "f4"), array((1, 9, 9, 24), "f4"), groups=24, padding=1, layout="NHWC"
    ),
    "8-bit dense": lambda: conv(
        array((24, 10, 3, 3), "i1"), array((1, 10, 9, 9), "u1"), padding=1, **QUANTS
    ),
    "8-bit depthwise": lambda: conv(
        array((24, 1, 5, 5), "u1"), array((1, 24, 9, 9), "i1"), groups=24, **QUANTS
    ),
    "model": partial(model, False),
    "8-bit model": partial(model, True),
}


@pytest.fixture(scope="module")
def calls():
    return {name: make() for name, make in CALLS.items()}


@pytest.mark.parametrize("name", CALLS)
def test_a_copy_gives_the_same_bits_and_outlives_its_original(name):
    call = CALLS[name]()
    expected = call()
    copies = pickle.loads(pickle.dumps(call)), copy.deepcopy(call)
    del call
    for twin in copies:
        assert_array_equal(twin(), expected, strict=True)


@pytest.mark.parametrize("cap", ["scalar", "avx2"])
def test_weights_are_repacked_for_the_isa_where_they_arrive(calls, python, tmp_path, cap):
    (tmp_path / "calls").write_bytes(pickle.dumps(calls))
    script = """
    import pickle, sys
    sys.modules["onnx"] = None  # a worker does without it
    import ukern
    from ukern.core import kernels

    results = {}
    for name, call in pickle.load(open("calls", "rb")).items():
        plan = ukern.plan(call.func, *call.args)
        assert all(kernels.variants()[k].supported for k in plan.kernels)
        results[name] = plan()
    pickle.dump(results, open("results", "wb"))
    """
    python(script, UKERN_MAX_ISA=cap)
    results = pickle.loads((tmp_path / "results").read_bytes())
    for name, call in calls.items():
        expected = call()
        exact = expected.dtype.kind != "f" or "8-bit" in name
        error = 0 if exact else 1e-5 * np.abs(expected).max()
        assert_allclose(results[name], expected, rtol=0, atol=error, err_msg=name)
