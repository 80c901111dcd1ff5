"""The harness's reference for networks is independent of the library, and tight."""

import ast
from pathlib import Path

import numpy as np
import pytest
from small_models import IMAGE, answer, block, conv, floats, model, quantised_conv, rounded

import ukern
from ukern.harness.operators.networks import reference
from ukern.harness.operators.networks.writing import described

RECORDS = {"Port", "Quant", "Quants", "Window", "Array", "FLOAT32", "INT8", "INT32", "UINT8"}
X = floats(*IMAGE) * 4


@pytest.mark.parametrize("name", ["reference", "formulas", "description", "writing"])
def test_it_imports_only_records_from_the_library(name):
    tree = ast.parse(Path(reference.__file__).with_stem(name).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    taken = {a.name for node in imports if "ukern" in ast.unparse(node) for a in node.names}
    assert taken and taken <= RECORDS


def integers(w, x):
    y = rounded(w, w("Relu", quantised_conv(w, x := rounded(w, x, dtype="i1", zero=3))), 0.043, 7)
    y = rounded(
        w, w("Mul", rounded(w, w("Add", x, y), 0.07), rounded(w, w("Sigmoid", y), 0.004, 0))
    )
    y = rounded(w, w("AveragePool", y, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), 0.03)
    return rounded(w, w("ReduceMean", y, [1, -1], keepdims=0), 0.011)


def operator_form(w, x):
    quant, weight = (0.04, np.uint8(120)), (floats(4, 4, 3, 3) * 127).astype(np.int8)
    y = w("QuantizeLinear", x, *quant)
    y = w("QLinearConv", y, *quant, weight, 0.003, np.int8(2), *quant, np.int32([9, -900, 0, 77]))
    y = w("QLinearAdd", y, *quant, y, *quant, 0.09, np.uint8(99), domain="com.microsoft")
    return w("DequantizeLinear", y, 0.09, np.uint8(99))


def mixed(w, x):
    return conv(w, rounded(w, conv(w, rounded(w, conv(w, x)))))


@pytest.mark.parametrize(
    ("nodes", "share"), [(block, 1.1e-4), (integers, 0), (operator_form, 0), (mixed, 0.05)]
)
def test_a_model_is_within_its_tolerance_which_is_a_small_share_of_the_result(nodes, share):
    loaded = ukern.load(proto := model(nodes))
    (expected,), tolerance = reference.evaluate(described(proto, loaded.inputs), [X])
    assert np.abs(loaded(X) - expected).max() <= tolerance <= share * np.abs(expected).max()


def test_it_agrees_with_onnxs_evaluator():
    proto = model(block)
    (y,), _ = reference.evaluate(described(proto, ukern.load(proto).inputs), [X])
    np.testing.assert_allclose(y, answer(proto, X), atol=1e-5)
