"""Operators that only move elements: their results, and what they do not copy."""

import numpy as np
import pytest
from small_models import IMAGE, check, conv, floats, model, quantised_conv, rounded

import ukern

END = 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


def drivers(loaded, *inputs):
    return [step.driver for step in ukern.plan(loaded, *inputs, threads=1).program.steps]


MOVES = {
    "slice": lambda w, x: w("Slice", x, ints(1, -5), ints(3, END), ints(1, -1)),
    "steps": lambda w, x: w("Slice", x, ints(-1, 1), ints(-END, 9), ints(1, 2), ints(-2, 3)),
    "huge step": lambda w, x: w("Slice", x, ints(2), ints(END), ints(3), ints(END)),
    "split": lambda w, x: w.several(2, "Split", x, ints(1, 3), axis=1)[1],
    "uneven": lambda w, x: w.several(2, "Split", x, axis=-1, num_outputs=2)[0],
    "expand": lambda w, x: w("Expand", x, ints(3, 1, 1, 6)),
    "tile": lambda w, x: w("Tile", x, ints(2, 3, 1, 2)),
    "index": lambda w, x: w("Gather", x, np.array(-2), axis=2),
    "indices": lambda w, x: w("Gather", x, ints(5, 3, 1), axis=3),
    "to space": lambda w, x: w("DepthToSpace", w("Tile", x, ints(1, 2, 1, 1)), blocksize=2),
    "crd": lambda w, x: w("DepthToSpace", x, blocksize=2, mode="CRD"),
    "to depth": lambda w, x: w("SpaceToDepth", x, blocksize=3),
}


@pytest.mark.parametrize("name", MOVES)
def test_each_move_agrees_with_onnx(name):
    move = MOVES[name]
    check(model(move))
    check(model(lambda w, x: w("Relu", move(w, conv(w, x)))))
    check(model(lambda w, x: move(w, w("Transpose", conv(w, x), perm=[0, 1, 3, 2]))))


@pytest.mark.parametrize("name", MOVES)
def test_8_bit_tensors_are_moved_as_bytes(name):
    def build(w, x):
        y = rounded(w, quantised_conv(w, rounded(w, x)))
        return rounded(w, MOVES[name](w, y))

    kernels = ukern.plan(check(model(build)), floats(*IMAGE)).program.steps
    families = [
        kernel.name for step in kernels for kernel in step.kernels if "quant" in kernel.name
    ]
    assert len(families) == 2, families


@pytest.mark.parametrize("name", ["slice", "steps", "split", "expand", "index", "indices"])
def test_views_copy_nothing(name):
    loaded = ukern.load(model(lambda w, x: w("Relu", MOVES[name](w, x))))
    assert ukern.plan(loaded, floats(*IMAGE)).workspace_bytes < 4 * np.prod(IMAGE) * 3 + 64


@pytest.mark.parametrize(
    "move",
    [
        lambda w, x: w("Slice", x, ints(-1), ints(-END), ints(0), ints(-1)),
        lambda w, x: w("Gather", x, np.arange(64)[::-1].copy()),
    ],
)
def test_a_batch_that_is_reordered_runs_whole(move):
    x = floats(64, 4, 64, 64)
    result = ukern.load(model(lambda w, x: w("Relu", move(w, w("Relu", x))), x.shape))(x)
    np.testing.assert_array_equal(result, np.maximum(x, 0)[::-1])
