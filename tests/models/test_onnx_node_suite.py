"""All of the onnx package's tests of single operators."""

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

# Why a test may be refused although its weights and axes are constants.
EXCUSES = re.compile(
    r"""the\ operator\ is\ not\ supported | control\ flow | recurrent\ layers | depends\ on\ data
    | only\ tensors | has\ opset\ 1;
    | (type|cast\ from\ \w+\ to)\ (float[468]|u?int[24]\b|object)  # other types
    | uantizeLinear:\ the\ type\ u?int16 | scale\ of\ type\ float16
    # The limits in the docs.
    | block_size | training_mode | reduction='mean'
    | MaxPool:\ only\ its\ first | window\ of\ 3""",
    re.VERBOSE,
)


@pytest.fixture(scope="module")
def outcomes():
    """By test: with its inputs as they are, and with all but the first as constants."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    return {case.name: (outcome(case, False), outcome(case, True)) for case in cases}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def outcome(case, constant_weights):
    """Whether it "passed" or was "wrong", or else its refusal."""
    proto = onnx.ModelProto.FromString(case.model.SerializeToString())
    inputs, outputs = case.data_sets[0]
    names = [value.name for value in proto.graph.input]
    feeds = dict(zip(names, map(as_array, inputs), strict=True))
    for name in names[1:] if constant_weights else ():
        if isinstance(feeds[name], np.ndarray | np.generic):
            tensor = numpy_helper.from_array(np.asarray(feeds.pop(name)), name)
            proto.graph.initializer.append(tensor)
    try:
        results = ukern.load(proto).run(feeds).values()
    except ValueError as error:
        return str(error)
    for result, expected in zip(results, map(as_array, outputs), strict=True):
        if (result.shape, result.dtype) != (expected.shape, expected.dtype):
            return "wrong"
        # The expected values were rounded to bfloat16 at every step, and ukern's only at the last.
        rtol = 2**-6 if result.dtype.name == "bfloat16" else case.rtol
        if result.dtype.kind in "iub":
            right = np.array_equal(result, expected)
        else:
            pair = result.astype(float), expected.astype(float)
            right = np.allclose(*pair, rtol, max(case.atol, 1e-6), equal_nan=True)
        if not right:
            return "wrong"
    return "passed"


def test_none_is_wrong(outcomes):
    assert [name for name, both in outcomes.items() if "wrong" in both] == []


def test_only_what_the_docs_rule_out_is_refused(outcomes):
    refused = {name: both[1] for name, both in outcomes.items() if "passed" not in both}
    assert {name: text for name, text in refused.items() if not EXCUSES.search(text)} == {}
    for type in re.findall(r"(\S+): the operator is not supported \(", "".join(refused.values())):
        assert type not in operators()


@pytest.mark.parametrize(("column", "row"), enumerate(["As they are", "With weights"]))
def test_the_docs_count_them(outcomes, column, row):
    counts = Counter(both[column] == "passed" for both in outcomes.values())
    docs = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    assert f"onnx {onnx.__version__}" in docs
    documented = re.search(rf"^\| {row}[^|]*\| (\d+) \| (\d+) \| 0 \|", docs, re.MULTILINE).groups()
    assert (counts[True], counts[False]) == tuple(map(int, documented))
