"""A bad argument raises an error that names it, before `out` is touched."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import ukern
from ukern import Quant
from ukern.core import kernels
from ukern.core.target import host

X, Q = np.arange(12, dtype=np.uint8).reshape(3, 4), Quant(0.5, 3)
GOOD = {
    ukern.transpose: {"x": X, "axes": (0, 1)},
    ukern.qadd: {"a": X, "b": X, "a_quant": Q, "b_quant": Q, "out_quant": Q},
}


def read_only(array):
    array.flags.writeable = False
    return array


OF_EITHER = [
    ({"threads": 0}, ValueError, "threads must be at least 1, not 0"),
    ({"threads": -2}, ValueError, "threads must be at least 1, not -2"),
    ({"threads": 1.0}, TypeError, "threads must be an int or None, not float"),
    ({"threads": True}, TypeError, "threads .* not bool"),
    ({"threads": [1]}, TypeError, "threads .* not list"),
    ({"out": [[0] * 4] * 3}, TypeError, "out must be an array, not list"),
    ({"out": np.zeros((4, 3), "u1")}, ValueError, r"out has shape \(4, 3\).*\(3, 4\)"),
    ({"out": np.zeros((3, 4), "i1")}, TypeError, "out has dtype int8.*uint8"),
    ({"out": read_only(np.zeros((3, 4), "u1"))}, ValueError, "out is read-only"),
    ({"out": as_strided(np.zeros(4, "u1"), (3, 4), (0, 1))}, ValueError, "out .* overlap"),
    ({"out": as_strided(np.zeros(6, "u1"), (3, 4), (1, 1))}, ValueError, "out .* overlap"),
    ({"out": np.ma.zeros((3, 4), "u1")}, TypeError, "out is a masked array"),
]
OF_TRANSPOSE = [
    ({"x": X.astype(object)}, TypeError, "x has dtype object"),
    ({"x": np.zeros((3, 4), "i4,O")}, TypeError, "x has dtype"),
    ({"x": np.array([["text"]], np.dtypes.StringDType())}, TypeError, "x has dtype"),
    ({"x": None, "axes": None}, TypeError, "x has dtype object"),
    ({"x": [[1, 2], [3]]}, ValueError, "x is not a regular array"),
    ({"x": np.ma.array(X)}, TypeError, "x is a masked array"),
    ({"axes": (0, 0)}, ValueError, r"axes \(0, 0\) .* 2 axes"),
    ({"axes": (0,)}, ValueError, r"axes \(0,\) .* 2 axes"),
    ({"axes": (0, 2)}, ValueError, r"axes \(0, 2\)"),
    ({"axes": (0, -3)}, ValueError, r"axes \(0, -3\)"),
    ({"axes": (0, 2**70)}, ValueError, "axes"),
    ({"axes": (1.0, 0.0)}, TypeError, "axes must be a sequence of ints"),
    ({"axes": "10"}, TypeError, "axes must be a sequence of ints"),
]
OF_QADD = [
    ({"a": X.astype("f4")}, TypeError, "a and b .* not float32 and uint8"),
    ({"b": X.astype("i1")}, TypeError, "a and b .* not uint8 and int8"),
    ({"b": 300}, TypeError, "a and b .* not uint8 and int64"),
    ({"b": X.T}, ValueError, r"a and b must broadcast.*\(3, 4\) and \(4, 3\)"),
    ({"a_quant": 0.5}, TypeError, "a_quant must be a Quant, not float"),
    ({"out_quant": None}, TypeError, "out_quant must be a Quant, not NoneType"),
    ({"b_quant": Quant(1, -1)}, ValueError, "b_quant has zero point -1.*0..255"),
    ({"a_quant": Quant([1, 2, 3])}, ValueError, "a_quant has 3 scales"),
    ({"clamp": (9, 1)}, ValueError, "clamp must have low <= high"),
    ({"clamp": (0, 256)}, ValueError, "clamp .* 0..255"),
    ({"clamp": (np.inf, np.inf)}, ValueError, "clamp .* 0..255"),
    ({"clamp": (0.5, 9)}, ValueError, "clamp must be whole numbers"),
    ({"clamp": (np.nan, 9)}, ValueError, "clamp"),
    ({"clamp": 6}, TypeError, "clamp must be two numbers"),
    ({"clamp": ("0", "6")}, TypeError, "clamp must be two numbers"),
]
CASES = [(ukern.transpose, *row) for row in OF_EITHER + OF_TRANSPOSE]
CASES += [(ukern.qadd, *row) for row in OF_EITHER + OF_QADD]


@pytest.mark.parametrize("operator, bad, error, message", CASES)
def test_a_bad_argument_is_named_and_out_is_untouched(operator, bad, error, message):
    out = np.empty((3, 4), np.uint8)
    good = GOOD[operator] | {"out": out, "threads": 1}
    operator(**good)  # so that a cached program cannot let the bad call through
    out.fill(77)
    with pytest.raises(error, match=message):
        operator(**good | bad)
    with pytest.raises(error, match=message):
        ukern.plan(operator, **good | bad)
    assert (out == 77).all()


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        *[((s,), ValueError, "scale must be positive") for s in (0, -1, np.nan, np.inf)],
        *[((s,), ValueError, "scale must be positive .* float32") for s in (1e-50, 1e39)],
        (("1",), TypeError, "scale must be a real number"),
        (([],), ValueError, "scale must be one number or a vector"),
        ((np.ones((2, 2)),), ValueError, "scale must be one number or a vector"),
        ((1, 0.5), TypeError, "zero_point must be an integer"),
        ((1, 256), ValueError, "zero_point must fit uint8 or int8"),
        (([1, 2], [1, 2, 3]), ValueError, "scale has 2 values, but zero_point 3"),
    ],
)
def test_a_bad_quant_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        Quant(*arguments)


@pytest.mark.parametrize(
    "operator",
    [np.transpose, print, None, "transpose", ukern.Quant, ukern.Conv2d, ukern.pack, ukern.load],
)
def test_only_operators_can_be_planned(operator):
    with pytest.raises(TypeError, match="operator must be a ukern function"):
        ukern.plan(operator, X)


def test_a_kernel_that_cannot_serve_is_refused():
    unsupported = next(k for k in kernels.variants().values() if not k.supported)
    for kernel, error, message in [
        (7, TypeError, "kernel must be a variant's name, not int"),
        ("uk_nothing", ValueError, "'uk_nothing' does not exist"),
        (unsupported.name, ValueError, f"needs {unsupported.isa}"),
        (host().usable("transpose", "x32")[0].name, ValueError, "cannot serve"),
        (host().usable("qadd", "u8")[0].name, ValueError, "cannot serve"),
    ]:
        with pytest.raises(error, match=message):
            ukern.plan(ukern.transpose, X, kernel=kernel)
