"""Integer, bool and float64 tensors on data: casts, comparisons, logic and arithmetic."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import ukern

INTEGERS = [np.dtype(code) for code in "BbHhIiLl"]
NUMBERS = [*INTEGERS, np.dtype("f4"), np.dtype("f8")]
TYPES = [*NUMBERS, np.dtype(bool)]
code = helper.np_dtype_to_tensor_dtype


def run(op, *inputs, known=(), opset=21, **attrs):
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
    return ukern.load(model)(*fed.values())


def same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_a_cast_wraps_integers_and_cuts_floats_toward_zero(source):
    wide = [0, 1, -1, 127, -128, 255, 256, 70000, -(2**31), 2**40 + 1, -(2**63)]
    x = np.array([0, 0.9, 1, 2.5, 127.9] if source.kind == "f" else wide).astype(source)
    for target in TYPES:
        same(run("Cast", x, to=code(target)), x.astype(target))
    same(run("CastLike", x, np.zeros(2, "i4")), x.astype("i4"))
