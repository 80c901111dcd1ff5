"""Fusion groups, placement and chunks, without running a kernel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import block, conv, floats, model

from ukern.core.arena import Arena
from ukern.core.views import View
from ukern.networks.batches import batched_tensors
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.groups import find_groups
from ukern.networks.onnx.importer import read
from ukern.networks.passes import optimise
from ukern.networks.placement import reshaped
from ukern.networks.shaping import with_shapes


def shaped(nodes, shape):
    graph = optimise(read(model(nodes, shape), DEFAULT_MAX_BYTES))
    return with_shapes(graph, [shape], Budget(DEFAULT_MAX_BYTES))


def groups(nodes):
    return [
        " ".join(n.op.name for n in group.nodes)
        for group in find_groups(shaped(nodes, (1, 4, 6, 6)))
    ]


def test_chains_end_only_where_a_tensor_is_needed_twice_or_is_broadcast():
    assert groups(block) == [
        "Conv HardSwish Conv Clip", "ReduceMean Conv HardSigmoid", "Mul Conv Add ReduceMean",
        "Reshaped", "Dense",
    ]  # fmt: skip


def test_the_longer_branch_takes_the_residual_add():
    def nodes(w, x):
        return w("Add", conv(w, x, size=1), conv(w, conv(w, x)))

    assert groups(nodes) == ["Conv", "Conv Conv Add"]


@pytest.mark.parametrize(
    ("nodes", "independent"),
    [
        (block, True),
        (lambda w, x: w("Reshape", x, [0, -1]), True),
        (lambda w, x: w("MatMul", x, x), True),
        (lambda w, x: w("Softmax", x, axis=1), True),
        (lambda w, x: w("Softmax", x, axis=-4), False),
        (lambda w, x: w("Sub", x, w("ReduceMean", x, [0])), False),
        (lambda w, x: w("Add", x, w("ReduceMean", x, [1, 2, 3], keepdims=0)), False),
        (lambda w, x: w("Add", x, floats(4, 1, 1, 1)), False),
        (lambda w, x: w("Transpose", x, perm=[1, 0, 2, 3]), False),
        (lambda w, x: w("Pad", x, [1, 0, 0, 0, -1, 0, 0, 0]), False),
        (lambda w, x: w("Concat", x, x, axis=0), False),
        (lambda w, x: w("Reshape", x, [2, -1]), False),
        (lambda w, x: w("MatMul", y := w("ReduceMean", x, [2, 3], keepdims=0), y), False),
    ],
)
def test_a_batch_is_cut_only_where_its_items_are_independent(nodes, independent):
    assert bool(batched_tensors(shaped(nodes, (4, 4, 4, 4)))) == independent


@given(st.lists(st.sampled_from([1, 2, 3, 4, 6]), max_size=4), st.randoms(use_true_random=False))
def test_a_reshape_is_a_view_exactly_where_numpy_makes_one(sizes, random):
    memory = np.arange(np.prod(sizes, dtype=int), dtype=np.int32)
    x = memory.reshape(sizes).transpose(random.sample(range(len(sizes)), len(sizes)))
    shape = [1, 1, 1]
    for factor in random.sample(sizes, len(sizes)):
        shape[random.randrange(3)] *= factor
    view = reshaped(View(0, 0, x.shape, x.strides, x.dtype), tuple(shape))
    assert (view is not None) == np.shares_memory(x.reshape(shape), x)
    if view:
        assert (np.ndarray(shape, x.dtype, memory, 0, view.strides) == x.reshape(shape)).all()


@given(st.lists(st.integers(-5, 5), max_size=60))
def test_the_arena_gives_the_lowest_free_lines(moves):
    arena, held = Arena(), {}
    for move in moves:
        if move > 0:
            used = set().union(*held.values())
            lowest = next(at for at in range(400) if used.isdisjoint(range(at, at + move)))
            assert arena.take(64 * move - 1) == 64 * lowest
            held[lowest] = range(lowest, lowest + move)
        elif held:
            arena.release(64 * held.pop(list(held)[move % len(held)])[0])
