"""The arithmetic of free sizes, as C evaluates it, against Python's own."""

import operator
import random

import numpy as np
import pytest

import ukern
from ukern.calls import ProgramCache, call
from ukern.core.arrays import INT64
from ukern.core.program import Job, Step, Work
from ukern.core.sizes import bound, larger, smaller, typical
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

OPERATIONS = [
    operator.add, operator.sub, operator.mul, smaller, larger,
    lambda a, b: a // (abs(b) + 1), lambda a, b: a % (abs(b) + 1), lambda a, b: -(-a // 16) * 16,
    lambda a, b: a * b // (b or 1) if b >= 0 else a, lambda a, b: a if a * 0.37 < b / 3 else b,
    lambda a, b: a + (a == b), lambda a, b: bound(a) * 0 + typical(b) * 0 + a,
]  # fmt: skip


def formula(seed, n):
    rng, values = random.Random(seed), [n, 2 * n + 1]
    for _ in range(6):
        other = rng.choice([*values, 3, 64, -5])
        values.append(rng.choice(OPERATIONS)(rng.choice(values), other))
    return values


def writing(planned, numbers):
    """An operator whose result is `numbers` of its argument's length. It notes each planning."""
    programs = ProgramCache()

    def compile(b, x):
        planned.append(x.shape[0])
        values = numbers(x.shape[0])
        out = b.output((len(values),), INT64)
        fields = {"output": out.ref, "count": len(values), "values": values}
        b.add(Step("counting", Job("counting", fields), 1, 1, (), Work()))

    return lambda n: call(compile, (), (np.empty(n, "u1"),), None, 1, programs).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_c_computes_what_python_would(seed):
    run = writing([], lambda n: formula(seed, n))
    for n in [*range(20, 26), *random.Random(seed).sample(range(300), 40)]:
        assert run(n) == formula(seed, n)


def test_a_class_is_planned_once_and_a_comparison_splits_it():
    run = writing(planned := [], lambda n: [n // 7, int(n > 600)])
    assert all(run(n) == [n // 7, n > 600] for n in range(300, 1000))
    assert len(planned) == 3 + 2  # the calls that show a series, and its two classes


@pytest.mark.parametrize("use", [range, hash, float, np.zeros, np.int64, lambda n: [0] * n])
def test_what_needs_a_true_int_is_planned_for_each_length(use):
    run = writing(planned := [], lambda n: [n if use(n) is not None else 0])
    assert all(run(n) == [n] for n in range(300, 320))
    assert len(planned) == 20 + 1


def test_a_bad_length_is_refused_and_leaves_its_class_as_it_was():
    weights = ukern.pack(np.ones((8, 5), "f4"))
    for rows in range(70, 90):
        assert (ukern.matmul(np.ones((rows, 8), "f4"), weights) == 8).all()
        with pytest.raises(ValueError, match=rf"\(3, {rows}\)"):
            ukern.matmul(np.ones((3, rows), "f4"), weights)


def test_a_function_of_positions_has_the_same_bits_in_a_class_as_alone():
    w = Writer(18)
    length = w("Gather", w("Shape", "x"), np.array(0))
    positions = w("Cast", w("Range", np.array(0), length, np.array(1)), to=1)
    y = w("Add", "x", w("Cos", w("Mul", positions, np.float32(0.37))))
    floats = np.dtype("f4")
    model = ukern.load(w.model([Port("x", ("n",), floats)], [Port(y, None, floats)]))
    for x in map(np.zeros, range(200, 204)):
        assert model(x).tobytes() == ukern.plan(model, x)().tobytes()
        np.testing.assert_allclose(model(x), np.cos(np.arange(len(x)) * 0.37), atol=1e-5)
