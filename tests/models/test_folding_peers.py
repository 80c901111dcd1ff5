"""Folded constants against ONNX Runtime at every opset, and against onnx's own node tests."""

import warnings
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import ukern
from ukern.networks.bounds import Budget
from ukern.networks.nodes import Operator
from ukern.networks.onnx.file import numpy_type
from ukern.networks.operators.base import operators, read_operation
from ukern.networks.scope import Operation, Scope

OPERATORS = [name for name, kind in operators().items() if kind.evaluate is not Operator.evaluate]
RANDOM = np.random.default_rng(0)
F = RANDOM.uniform(-3, 3, (2, 3, 4)).astype(np.float32)
N = RANDOM.integers(-9, 10, (2, 3, 4))
HALVES = np.float32([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5, -100, 100])
ODD = np.float32([-np.inf, -1, 0, np.inf, np.nan])
DIVISORS = np.array([2, -2, 3, -5])
NEWEST = 25  # that ONNX Runtime is sure to know


def case(op, *inputs, outputs=1, **named):
    """Each of `named` becomes an attribute or an input, whichever the opset has."""
    return op, inputs, outputs, named


def rearranging_cases():
    image, scales = F.reshape(1, 4, 2, 3), np.float32([1, 1, 2, 3])
    yield case("DepthToSpace", image, blocksize=2)
    yield case("SpaceToDepth", F.reshape(1, 3, 2, 4), blocksize=2)
    yield case("GatherND", F, np.array([[1, 2], [0, -1]]))
    yield case("OneHot", abs(DIVISORS), np.array(6), np.float32([-1, 3]))
    for op in "Scatter", "ScatterElements":
        yield case(op, F[0], np.array([[2, 0, 1, 2]]), F[1, :1])
    yield from (case(op, image, scales=scales) for op in ("Resize", "Upsample"))


def elementwise_cases():
    unary = (
        "Abs Ceil Cos Exp Floor HardSigmoid HardSwish Identity Neg Relu Round Sigmoid Sign Sin Tanh"
    )
    yield from (case(op, x) for op in unary.split() for x in (F, HALVES[:7]))
    yield from (case(op, abs(F)) for op in ("Log", "Reciprocal", "Sqrt"))
    curves = "Asinh Atan Celu Cosh Elu Erf Gelu LeakyRelu LogSoftmax Mish Selu Shrink Sinh Softplus"
    yield from (case(op, F) for op in (*curves.split(), "Softsign", "Tan", "ThresholdedRelu"))
    yield from (case(op, F / 4) for op in ("Acos", "Asin", "Atanh"))
    yield from (case(op, abs(F) + 1) for op in ("Acosh", "ReduceLogSum", "ReduceLogSumExp"))
    yield from (case(f"Bitwise{op}", N, DIVISORS) for op in ("And", "Or", "Xor"))
    yield from (case("BitwiseNot", N), case("PRelu", F, F[0, 0]))
    for direction in "LEFT", "RIGHT":
        yield case("BitShift", abs(N).astype("u4"), abs(DIVISORS).astype("u4"), direction=direction)
    yield from (case(op, N) for op in ("Abs", "Neg", "Sign"))
    binary = "Add Sub Mul Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min"
    for op, type in product(binary.split(), ("f4", "f8", "i4", "i8")):
        yield case(op, N.astype(type), DIVISORS.astype(type))
    yield from (case(op, N > 0, DIVISORS > 0) for op in ("And", "Or", "Xor"))
    yield from (case(op, F, F[::-1], F * F) for op in ("Sum", "Mean", "Max", "Min"))
    yield from (case("Mod", N, DIVISORS, fmod=fmod) for fmod in (0, 1))
    yield from (case("Pow", *pair) for pair in [(abs(F), F), (F, N), (N, abs(DIVISORS))])
    yield from (case("Cast", x, to=to) for x in (F, N, N > 0) for to in (1, 3, 6, 7, 9, 10, 11))
    for low, high in (-1, 2), (2, -1):
        yield case("Clip", F, min=np.float32(low), max=np.float32(high))
    yield case("Clip", ODD[:4], max=np.float32(1))
    yield case("Clip", N, min=np.int64(1))
    yield case("CastLike", F, N)
    yield case("Cast", np.array(["1.5", "-INF", "1e3"], object), to=1)
    yield case("HardSigmoid", F, alpha=0.5, beta=0.25)
    yield from (case("IsInf", ODD), case("IsInf", ODD, detect_negative=0), case("IsNaN", ODD))
    yield case("Mod", F, F[0], fmod=1)
    yield case("Not", N > 0)
    yield case("Pow", np.array([-1, -1, 1, 2]), np.array([-1, -2, -3, -1]))
    yield case("Where", N > 0, F, F[0, 0])


def reduction_cases():
    kinds = "L1", "L2", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"
    for kind, x, keepdims in product(kinds, (F, N[:, :2, :2].astype("i4")), (0, 1)):
        yield case(f"Reduce{kind}", x, keepdims=keepdims)
        yield case(f"Reduce{kind}", x, axes=[-1, 0], keepdims=keepdims)
        yield case(f"Reduce{kind}", x, noop_with_empty_axes=1)
    for op, axis in product(("ArgMax", "ArgMin"), (0, -1)):
        yield case(op, np.sign(F), axis=axis, keepdims=0)
        yield case(op, np.sign(F), axis=axis, select_last_index=1)
    for exclusive, reverse in product((0, 1), (0, 1)):
        yield case("CumSum", N, np.int64(-2), exclusive=exclusive, reverse=reverse)
    yield from (case("Softmax", F, axis=axis) for axis in (0, 1, -1))
    yield case("Softmax", F)
    for a, b in (F, F[0].T), (F[0, 0], F.mT), (F, F[0, 0]), (N, N.mT):
        yield case("MatMul", a, b)
    yield case("Gemm", F[0], F[1], F[0, 0], transA=1, alpha=0.5, beta=2.0)
    yield case("Gemm", F[0], F[1], F[0, :, :1], transB=1)


def moving_cases():
    bounds = -20, -10, -4, -1, 0, 2, 4, 10
    for start, end in product(bounds, bounds):
        yield case("Slice", F, starts=[start], ends=[end], axes=[2])
        for step in -1, -3, 2:
            yield case("Slice", F, starts=[start], ends=[end], axes=[-1], steps=[step])
    yield case("Slice", F, starts=[1, -2], ends=[2**63 - 1, 3])
    yield case("Slice", F, starts=[-1], ends=[-(2**63)], axes=[1], steps=[-1])
    yield from (case("Unsqueeze", F, axes=axes) for axes in ([-2, -1], [4, 0], [-1, 1]))
    yield from (case("Squeeze", F[:1, :, :1], **named) for named in ({}, {"axes": [-1]}))
    yield from (case("Flatten", F, axis=axis) for axis in (0, 1, 3))
    yield from (case("Gather", F, at, axis=1) for at in (np.int64(-1), np.int32([[0, -3], [2, 1]])))
    yield from (case("GatherElements", F, N[:1, :2] % 4 - 2, axis=axis) for axis in (0, 1, -1))
    for mode, pads in product(
        ("constant", "edge", "reflect"), ([0, 1, 2, 0, 2, 1], [0, 0, -1, 0, -1, 2])
    ):
        yield case("Pad", F, pads=pads, mode=mode)
    yield case("Pad", F, pads=[1, 2], constant_value=np.float32(7), axes=[-2])
    yield case("Pad", F, pads=[0, 0, 1, 0, 0, 0], value=7.0)
    for reduction in "add", "mul", "max", "min":
        yield case("ScatterND", F, np.array([[1, -1], [0, 0], [1, 2]]), F[0], reduction=reduction)
    yield case("ScatterND", F, np.array([[-1]]), F[:1])
    for values in (1, 10, 3), (10, -4, -3), (5, 1, 1), (0.1, 0.4, 0.1), (0.0, 0.3, 0.1):
        yield case("Range", *np.array(values, "f4" if type(values[0]) is float else "i8"))
    for upper, k in product((0, 1), (-9, -1, 0, 2)):
        yield case("Trilu", F, np.int64(k), upper=upper)
    yield case("Split", F, outputs=2, axis=-1)
    yield case("Split", F, outputs=2, axis=1, num_outputs=2)
    yield case("Split", F, outputs=3, axis=2, split=[1, 0, 3])
    yield case("Concat", F, F[:, :1], axis=-2)
    yield case("ConstantOfShape", np.array([2, 3]))
    yield case("ConstantOfShape", np.array([], "i8"), value=numpy_helper.from_array(N[0, 0, :1]))
    yield case("Expand", F[0, :, :1], np.array([2, 1, 5]))
    yield from (case("EyeLike", F[0], k=1), case("EyeLike", F[0], k=-1, dtype=7))
    yield case("Reshape", F, np.array([0, -1, 2]))
    yield case("Reshape", F[:0], np.array([3, 0]), allowzero=1)
    yield from (case("Shape", F), case("Shape", F, start=-9, end=-1), case("Size", F))
    yield case("Tile", F, np.array([2, 1, 3]))
    yield from (case("Transpose", F), case("Transpose", F, perm=[1, 2, 0]))


CASES = [*elementwise_cases(), *rearranging_cases(), *reduction_cases(), *moving_cases()]


def written(op, inputs, outputs, named, opset):
    """A model of one node on constants, or None if the opset lacks one of its parameters."""
    schema = onnx.defs.get_schema(op, opset)
    later = [formal.name for formal in schema.inputs][len(inputs) :]
    if not named.keys() <= {*later, *schema.attributes}:
        return None
    values = [*inputs, *map(named.get, later)]
    names = ["" if value is None else f"x{i}" for i, value in enumerate(values)]
    tensors = [
        numpy_helper.from_array(np.asarray(v), n) for v, n in zip(values, names, strict=True) if n
    ]
    while not names[-1]:
        names.pop()
    attrs = {
        k: float(v) if type(v) is np.float32 else v for k, v in named.items() if k not in later
    }
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attrs)
    results = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([node], "", [], results, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def peers_answer(proto):
    """None where ONNX Runtime has no kernel, or the opset does not allow the node."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, {})
    except Exception:
        return None


def assert_same(result, expected, rtol, atol, message):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype), message
    if expected.dtype.kind in "iubO":
        np.testing.assert_array_equal(result, expected, message)
    else:
        pair = result.astype("f8"), expected.astype("f8")
        np.testing.assert_allclose(*pair, rtol, atol, err_msg=message)


@pytest.mark.parametrize("op", sorted(OPERATORS))
def test_every_version_of_an_operator_folds_as_onnx_runtime_runs_it(op):
    schemas = [
        s for s in onnx.defs.get_all_schemas_with_history() if (s.name, s.domain) == (op, "")
    ]
    opsets = {max(s.since_version, 7) for s in schemas if s.since_version <= NEWEST}
    if not opsets:
        pytest.skip("it is in no opset that ONNX Runtime knows")
    own = [case for case in CASES if case[0] == op]
    assert own
    for case in own:
        protos = filter(None, [written(*case, opset) for opset in opsets])
        answers = [(proto, answer) for proto in protos if (answer := peers_answer(proto))]
        assert answers, case
        for proto, answer in answers:
            for result, expected in zip(ukern.load(proto).run({}).values(), answer, strict=True):
                assert_same(result, expected, 1e-5, 1e-6, f"{proto.opset_import} {case}")


def as_array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def test_onnxs_node_tests_pass_for_every_type():
    """Without a model around them, whose outputs could not be text or the small types."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    seen = set()
    for case in cases:
        node, *others = (graph := case.model.graph).node
        tensors = all(value.type.HasField("tensor_type") for value in graph.input)
        if others or node.op_type not in OPERATORS or not tensors:
            continue
        inputs, outputs = ([as_array(value) for value in side] for side in case.data_sets[0])
        attrs = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        attrs |= {k: v.decode() for k, v in attrs.items() if isinstance(v, bytes)}
        attrs |= {k: as_array(v) for k, v in attrs.items() if isinstance(v, onnx.TensorProto)}
        s, opset = Scope(Budget(2**30), numpy_type), case.model.opset_import[0].version
        s.constants.update(zip([value.name for value in graph.input], inputs, strict=True))
        o = Operation(node.op_type, tuple(node.input), tuple(node.output), attrs, case.name, opset)
        results = [s.constants[name] for name in read_operation(s, o, outputs[0].dtype)]
        for result, expected in zip(results, outputs, strict=True):
            rtol = 2**-6 if expected.dtype.name == "bfloat16" else case.rtol
            assert_same(result, expected, rtol, case.atol, case.name)
        seen.add(node.op_type)
    assert seen == set(filter(onnx.defs.has, OPERATORS))
