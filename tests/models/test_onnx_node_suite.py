"""The onnx package's own tests of the operators that ukern reads."""

import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import ukern
from ukern.networks.operators.base import operators

# Casts are read only where they lead into a network, and their tests are about other types.
OPERATORS = {name for name, kind in operators().items() if kind.runs(name)} - {"Cast", "CastLike"}
OPERATORS -= {"Constant", "Shape", "Size"}  # they compute nothing from data
# Operators whose inputs after the first are all data. The others' are weights and parameters.
VARIADIC = {"Add", "Sub", "Mul", "Div", "Sum", "Concat", "MatMul"}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    return [c for c in found if len(c.model.graph.node) == 1 and operator(c) in OPERATORS]


def operator(case):
    return case.model.graph.node[0].op_type


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def outcome(case, constant_weights):
    proto = onnx.ModelProto.FromString(case.model.SerializeToString())
    ((inputs, outputs),) = case.data_sets
    feeds = dict(
        zip([value.name for value in proto.graph.input], map(as_array, inputs), strict=True)
    )
    if constant_weights and operator(case) not in VARIADIC:
        for name in list(feeds)[1:]:
            proto.graph.initializer.append(
                numpy_helper.from_array(np.asarray(feeds.pop(name)), name)
            )
    try:
        results = ukern.load(proto).run(feeds).values()
    except ValueError as error:
        named = [operator(case), *[repr(name) for name in feeds]]
        assert any(name in str(error) for name in named), f"{case.name}: {error}"
        return "refused"
    for result, expected in zip(results, map(as_array, outputs), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), case.name
        np.testing.assert_allclose(
            result, expected, case.rtol, max(case.atol, 1e-6), err_msg=case.name
        )
    return "passed"


@pytest.mark.parametrize(
    ("constant_weights", "row"), [(False, "As they are"), (True, "With weights")]
)
def test_each_passes_or_is_refused_by_name_as_the_docs_count(cases, constant_weights, row):
    counts = Counter(outcome(case, constant_weights) for case in cases)
    docs = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    assert f"onnx {onnx.__version__}" in docs
    documented = re.search(rf"^\| {row}[^|]*\| (\d+) \| (\d+) \| 0 \|", docs, re.MULTILINE).groups()
    assert (counts["passed"], counts["refused"]) == tuple(map(int, documented))
