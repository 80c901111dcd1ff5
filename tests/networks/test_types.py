"""Integer, bool and float64 tensors on data: casts, comparisons, logic and arithmetic."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import ukern

INTEGERS = [np.dtype(code) for code in "BbHhIiLl"]
NUMBERS = [*INTEGERS, np.dtype("f4"), np.dtype("f8")]
TYPES = [*NUMBERS, np.dtype(bool)]
code = helper.np_dtype_to_tensor_dtype


def load(op, *inputs, known=(), opset=21, **attrs):
    """One node. The inputs at the positions in `known` are constants."""
    named = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
    fed = {name: x for i, (name, x) in enumerate(named.items()) if i not in known}
    graph = helper.make_graph(
        [helper.make_node(op, list(named), ["y"], **attrs)],
        "one",
        [helper.make_tensor_value_info(name, code(x.dtype), x.shape) for name, x in fed.items()],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(x, name) for name, x in named.items() if name not in fed],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return ukern.load(model)


def run(op, *inputs, known=(), **attrs):
    fed = [np.asarray(x) for i, x in enumerate(inputs) if i not in known]
    return load(op, *inputs, known=known, **attrs)(*fed)


def same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_a_cast_wraps_integers_and_cuts_floats_toward_zero(source):
    wide = [0, 1, -1, 127, -128, 255, 256, 70000, -(2**31), 2**40 + 1, -(2**63)]
    x = np.array([0, 0.9, 1, 2.5, 127.9] if source.kind == "f" else wide).astype(source)
    for target in TYPES:
        same(run("Cast", x, to=code(target)), x.astype(target))
    same(run("CastLike", x, np.zeros(2, "i4")), x.astype("i4"))


def pairs(dtype):
    """A column and a row of the values at which arithmetic goes wrong."""
    if dtype.kind == "f":
        values = [0, -0.0, 1, -1, 2.5, -7, np.inf, -np.inf, np.nan, np.finfo(dtype).tiny / 4]
    else:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 7, 100, info.max, info.max - 1, info.min, *[-1, -7] * (info.min < 0)]
    return np.array(values, dtype)[:, None], np.array(values, dtype)


ON_NUMBERS = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum,
    "Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal,
    "Greater": np.greater, "GreaterOrEqual": np.greater_equal,
}  # fmt: skip
ON_BITS = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@np.errstate(all="ignore")
def test_arithmetic_and_comparisons_are_numpys(dtype):
    a, b = pairs(dtype)
    for op, formula in (ON_NUMBERS | ON_BITS if dtype.kind != "f" else ON_NUMBERS).items():
        same(run(op, a, b, known=[1] * (op < "L")), formula(a, b))
    same(run("Mod", a, b, fmod=1), np.fmod(a, b))
    same(run("Mod", a, b), np.mod(a, b))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_integer_division_cuts_toward_zero_and_never_traps(dtype):
    lowest = np.iinfo(dtype).min
    a, b = np.array([[7, -7, 7, 5, lowest], [2, 2, -2, 0, -1]], dtype)
    same(run("Div", a, b), np.array([3, -3, -3, 0, lowest], dtype))


def test_logic_takes_any_byte_but_zero_as_true():
    a, b = np.array([[0, 0, 2, 1], [0, 4, 0, 2]], "u1").view(bool)
    for op, wanted in {"And": "0001", "Or": "0111", "Xor": "0110", "Equal": "1001"}.items():
        same(run(op, a, b), np.array(list(wanted)) == "1")
    same(run("Not", a), np.array([True, True, False, False]))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("known", [[], [1], [2], [0, 1]], ids=str)
def test_where_broadcasts_and_moves_any_value(dtype, known):
    x, y = (np.array([[True], [False]]),) * 2 if dtype.kind == "b" else pairs(dtype)
    mask = np.arange(3 * len(y)).reshape(3, 1, -1) % 3 == 0
    for branches in (x, y), (x[-1, 0], y), (x, y.flat[-3 % len(y)]):
        same(run("Where", mask, *branches, known=known), np.where(mask, *branches))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_are_classified_and_averaged(dtype):
    a, x = pairs(np.dtype(dtype))
    same(run("IsNaN", x), np.isnan(x))
    same(run("IsInf", x), np.isinf(x))
    same(run("IsInf", x, detect_negative=0), np.isposinf(x))
    same(run("IsInf", x, detect_negative=0, detect_positive=0), np.zeros(len(x), bool))
    same(run("Mean", a[:6], x[:6]), (a[:6] + x[:6]) / 2)
    for number in x:
        same(run("Max", x, number, known=[1]), np.maximum(x, number))
        same(run("Min", number, x, known=[0]), np.minimum(x, number))


def test_operands_of_two_types_are_refused():
    with pytest.raises(ValueError, match="one type, not int32 and int64"):
        run("Add", np.int32([1]), np.int64([1]))


def test_integer_inputs_come_in_any_form_that_fits():
    for dtype in "i4", "i8", bool:
        model = load("Identity", np.zeros(3, dtype))
        for given in [1, 0, 1], [True, False, True], *map(np.int8([1, 0, 1]).astype, "?Bil"):
            same(model(given), np.array([1, 0, 1], dtype))
        same(model(np.array([1, 0, 1], ">i8")), np.array([1, 0, 1], dtype))
        with pytest.raises(TypeError, match=f"'x0' must be {np.dtype(dtype)}, not float64"):
            model([1.0, 0.5, 1.0])
        with pytest.raises(ValueError, match=f"'x0' is .*, which cannot hold the value {2**63}"):
            model(np.array([0, 1, 2**63], "u8"))


def test_a_converted_input_is_read_anew_at_each_call():
    model, ids = load("Identity", np.zeros(2, "i8")), np.zeros(2, "i4")
    plan = ukern.plan(model, ids)
    for value in range(4):
        ids[0] = value
        assert model(ids)[0] == plan()[0] == value


def test_a_pool_refuses_a_type_that_its_kernels_lack():
    with pytest.raises(ValueError, match="MaxPool: the type float64 is not supported"):
        run("MaxPool", np.ones((1, 1, 2, 2)), kernel_shape=[2, 2])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_functions_of_one_integer(dtype):
    x = pairs(dtype)[1]
    for op, formula in {"Abs": np.abs, "Sign": np.sign, "BitwiseNot": np.invert}.items():
        same(run(op, x), formula(x))
    for known in [], [1, 2]:
        same(run("Clip", x, x[2], x[6], known=known), np.clip(x, x[2], x[6]))
    if dtype.kind == "i":
        same(run("Neg", x), -x)
        same(run("Relu", x), np.maximum(x, 0))
    else:
        same(run("BitShift", x[:, None], x, direction="LEFT"), x[:, None] << x)
        same(run("BitShift", x[:, None], x, direction="RIGHT"), x[:, None] >> x)
