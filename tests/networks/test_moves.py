"""Operators that only move elements: their results, and what they do not copy."""

import numpy as np
import pytest
from small_models import IMAGE, check, conv, floats, model, quantised_conv, rounded

import ukern

END = 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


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


def detector_block(w, x, layer=conv):
    first, second = w.several(2, "Split", layer(w, x, 64, 32, 1), axis=1, num_outputs=2)
    third = layer(w, second, 32, 32)
    inner = w("Concat", first, second, third, axis=1)
    return w("Concat", w("MaxPool", third, kernel_shape=[3, 3], pads=[1] * 4), inner, axis=1)


def dense_block(w, x):
    made = [conv(w, x, 32, 32, 1)]
    for count in 1, 2, 3:
        made.append(conv(w, w("Concat", *made, axis=1), 32, 32 * count, 1))
    return w("Concat", *made, axis=1)


def detector_head(w, x):
    levels = [w("Concat", conv(w, x, 32, 32, 1), conv(w, x, 96, 32, 1), axis=1) for _ in "ab"]
    flat = w("Concat", *[w("Reshape", y, ints(0, 128, -1)) for y in levels], axis=2)
    return w("Reshape", flat, ints(0, 128, -1, 4))


def copies(loaded, x, label):
    steps = ukern.plan(loaded, x, threads=1).program.steps
    return [step.driver for step in steps if step.label.startswith(label)]


@pytest.mark.parametrize("block", [detector_block, dense_block, detector_head])
@pytest.mark.parametrize("shape", [(1, 32, 4, 4), (2, 32, 12, 14)])
def test_producers_write_straight_into_a_concat(block, shape):
    x = floats(*shape)
    loaded = check(model(lambda w, x: conv(w, block(w, x), 8, 128, 1), shape), x)
    assert not copies(loaded, x, "concat")


def test_8_bit_producers_write_straight_into_a_concat():
    def layer(w, x, *sizes):
        return rounded(w, quantised_conv(w, rounded(w, x), *sizes))

    x = floats(1, 32, 6, 6)
    loaded = check(model(lambda w, x: layer(w, detector_block(w, x, layer), 8, 128, 1), x.shape), x)
    assert not copies(loaded, x, "concat")


def test_a_small_part_does_not_take_the_memory_of_a_large_concat_early():
    def build(w, x):
        small, large = w("Relu", x), w("Tile", x, ints(1, 50))
        for _ in range(2):
            large = w("Softmax", large)
        large = w("Slice", large, ints(0), ints(20 * 256), ints(1))
        return w("Softmax", w("Concat", small, large, axis=1))

    x = floats(2, 256)
    assert ukern.plan(check(model(build, x.shape), x), x).workspace_bytes < 105 * x.nbytes


@pytest.mark.parametrize("pads", [(-4, 2), (2, -4)])
def test_a_pad_may_cut_into_its_own_border(pads):
    loaded = ukern.load(model(lambda w, x: w("Pad", x, ints(*pads), 7.0), (3,)))
    assert loaded(floats(3)).tolist() == [7]
