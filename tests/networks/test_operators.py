"""All that is known of an operator is in its own file, and a new one promises nothing by default."""

import ast
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from small_models import answer, floats, model

import ukern
from ukern.networks.nodes import Operator
from ukern.networks.operators import base
from ukern.steps.relayout import relayout

LIBRARY = Path(ukern.__file__).parent
# What many operators are, and none is alone.
KINDS = {"OnnxOperator", "Elementwise", "Weighted", "IntegerLayer"}


def descendants(cls):
    return [each for child in cls.__subclasses__() for each in (child, *descendants(child))]


def names_tested(source):
    """The strings and classes that it compares with, dispatches on or passes to isinstance."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            tested = node.args[1:] if ast.unparse(node.func) in ("isinstance", "issubclass") else []
        elif isinstance(node, ast.Dict):
            tested = list(filter(None, node.keys))
        else:
            tested = [node] if isinstance(node, ast.Compare | ast.Set | ast.pattern) else []
        for part in [part for whole in tested for part in ast.walk(whole)]:
            yield from (getattr(part, field, None) for field in ("id", "attr", "value"))


@pytest.mark.parametrize(
    "source",
    [
        "op.name == 'Pad'",
        "isinstance(op, pad.Pad)",
        "type(op) in (Pad,)",
        "{'Pad': f}",
        "match op:\n case Pad(): 0",
    ],
)
def test_the_scan_sees_each_way_to_test_an_operator(source):
    assert "Pad" in set(names_tested(source))


def test_no_operator_is_tested_outside_its_own_file():
    homes = [(name, kind.__module__) for name, kind in base.operators().items()]
    homes += [(k.__name__, k.__module__) for k in descendants(Operator) if k.__name__ not in KINDS]
    paths = [*LIBRARY.glob("networks/**/*.py"), *LIBRARY.glob("steps/**/*.py")]
    paths.remove(LIBRARY / "networks/onnx/rare_forms.py")  # it is the home of those forms
    assert len(homes) > 100 and len(paths) > 50
    for path in paths:
        module = ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts)
        foreign = {name for name, _ in homes} - {name for name, home in homes if home == module}
        assert not foreign & set(names_tested(path.read_text())), path


@pytest.fixture
def halves(monkeypatch):
    """Split in two along the batch: a copy of the first half, and a view of the second."""
    monkeypatch.delitem(base.operators(), "Split")

    class Halves(base.OnnxOperator, reads="Split"):
        num_outputs: int

        def infer(self, x):
            return [(x[0] // 2, *x[1:])] * 2

        def lower(self, site, x):
            half = site.shape()[0]
            relayout(site.b, x.sliced(0, 0, half), site.make())
            site.alias(x.sliced(0, half, 2 * half), output=1)


@pytest.mark.parametrize("used", ["ab", "ba", "aa", "bb"])
def test_a_new_operator_may_have_several_outputs_and_is_not_cut_into_chunks(halves, used):
    def nodes(w, x):
        w.nodes.append(helper.make_node("Split", [w("Relu", x)], ["a", "b"], num_outputs=2))
        return w("Sub", w("Softmax", w("Mul", used[0], 2.0)), used[1])

    x = floats(8, 64, 1024)
    proto = model(nodes, x.shape)
    np.testing.assert_allclose(ukern.load(proto)(x), answer(proto, x), atol=1e-6)
