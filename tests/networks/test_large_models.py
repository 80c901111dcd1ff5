"""Models that are long, wide or deep stay within their bounds."""

import sys
import tracemalloc
from functools import reduce

import numpy as np
import pytest
from onnx import helper
from small_models import floats, model, rounded

import ukern
from ukern._native import ffi
from ukern.core.arena import Arena
from ukern.core.linking import link


def test_constants_made_for_each_shape_stay_within_max_bytes():
    def nodes(w, x):
        return w("Concat", x, w("ConstantOfShape", w("Shape", x)), axis=1)

    loaded = ukern.load(model(nodes, (1, 4, 64, "width")), max_bytes=4 << 20)
    tracemalloc.start()
    for width in range(500, 560):
        assert loaded(np.ones((1, 4, 64, width), np.float32)).sum() == 256 * width
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 4 << 20


def test_those_constants_count_toward_one_calls_bound():
    def nodes(w, x):
        return w("Add", x, w("ConstantOfShape", w("Shape", x)))

    loaded = ukern.load(model(nodes, ("n",)), max_bytes=6000)
    with pytest.raises(ValueError, match="needs 8,000 bytes"):
        loaded(np.ones(1000, np.float32))


def pools(w, x, count):
    return reduce(lambda y, _: w("MaxPool", y, kernel_shape=[1, 1]), range(count), x)


def test_a_program_counts_its_own_steps():
    loaded, x = ukern.load(model(lambda w, x: pools(w, x, 200))), floats(1, 4, 6, 6)
    jobs = 200 * ffi.sizeof("uk_window_job")
    assert jobs < link(ukern.plan(loaded, x).program).nbytes < 4 * jobs


def fragment_an_arena(count):
    """As a wide graph does that frees every other one of its tensors, and then needs larger ones."""
    arena = Arena()
    for start in [arena.take(64) for _ in range(2 * count)][::2]:
        arena.release(start)
    for _ in range(count):
        arena.take(128)


def run_a_wide_split(count):
    def nodes(w, x):
        names = [f"part{i}" for i in range(count)]
        whole = w("ConstantOfShape", w("Mul", w("Shape", x), [1, count, 1, 1]))
        w.nodes.append(helper.make_node("Split", [whole], names, axis=1, num_outputs=count))
        return w("Concat", x, *names, axis=1)

    ukern.load(model(nodes))(floats(1, 4, 6, 6))


def lines_run(function, count):
    lines, before = 0, sys.gettrace()

    def trace(*_):
        nonlocal lines
        lines += 1
        return trace

    sys.settrace(trace)
    try:
        function(count)
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize("work", [fragment_an_arena, run_a_wide_split])
def test_a_wide_graph_plans_in_proportion_to_its_nodes(work):
    work(2)  # fills the caches
    assert lines_run(work, 400) < 8 * 1.2 * lines_run(work, 50)


def test_a_long_chain_plans_in_memory_in_proportion_to_its_nodes():
    def peak(count):
        loaded = ukern.load(model(lambda w, x: pools(w, x, count)))
        tracemalloc.start()
        loaded(floats(1, 4, 6, 6))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3200) < 4 * 1.2 * peak(800)


@pytest.mark.parametrize("batch", [1, "batch"])
def test_an_8_bit_layer_too_deep_for_int32_runs_in_float(batch):
    def nodes(w, x):
        weight = w("DequantizeLinear", np.full((70_000, 2), 127, np.int8), 1.0)
        return w("QuantizeLinear", w("MatMul", w("DequantizeLinear", x, 1.0), weight), 2.0**24)

    loaded = ukern.load(model(nodes, (batch, 70_000), dtype="u1", out="u1"))
    assert loaded(np.full((1, 70_000), 255, np.uint8)).tolist() == [[135, 135]]


@pytest.mark.parametrize(
    ("op", "attrs"), [("GlobalAveragePool", {}), ("AveragePool", {"kernel_shape": [3000, 3000]})]
)
def test_an_8_bit_average_too_large_for_int32_runs_in_float(op, attrs):
    def nodes(w, x):
        return rounded(w, w(op, w("DequantizeLinear", x, 1.0), **attrs), 1.0, 0)

    x = np.full((1, 1, 3000, 3000), 255, np.uint8)
    x[..., :1000] = 240
    assert ukern.load(model(nodes, (1, 1, "h", "w"), dtype="u1"))(x).item() == 250
