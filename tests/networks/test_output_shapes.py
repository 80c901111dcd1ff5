"""`model.outputs` says what a call gives."""

from itertools import product

import numpy as np
import pytest
from small_models import conv, floats, model

import ukern
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

CEIL = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}


def declaring(nodes, given, declared):
    w, f4 = Writer(19), np.dtype("f4")
    output = Port(nodes(w, "x"), declared, f4)
    return ukern.load(w.model([Port("x", given, f4)], [output])).outputs[0].shape


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("batch", [1, "batch"])
def test_a_last_window_that_starts_past_the_image_is_not_counted(op, batch):
    shape = declaring(lambda w, x: w(op, x, **CEIL), (batch, 1, 5, 5), (batch, 1, 4, 4))
    assert shape == (batch, 1, 3, 3)


def test_layers_after_such_a_pool_get_its_true_size():
    def nodes(w, x):
        return w("MatMul", w("Flatten", w("MaxPool", x, **CEIL)), np.ones((9, 1), np.float32))

    assert ukern.load(model(nodes, ("batch", 1, 5, 5)))(np.ones((1, 1, 5, 5))).item() == 9


def test_ceil_mode_for_every_small_window():
    for size, stride, dilation, pad, n in product((2, 3), (2, 3), (1, 2), (0, 1), (5, 6, 7)):
        attrs = {"strides": [stride], "dilations": [dilation], "ceil_mode": 1}
        attrs |= {"kernel_shape": [size]} | ({"pads": [pad, pad]} if pad else {})
        loaded = ukern.load(model(lambda w, x, a=attrs: w("MaxPool", x, **a), ("batch", 1, n)))
        assert loaded.outputs[0].shape[1:] == loaded(floats(1, 1, n)).shape[1:], attrs


def computed_flatten(w, x):
    return w("Reshape", x, w("Concat", w("Shape", x, end=1), [-1], axis=0))


@pytest.mark.parametrize(
    ("nodes", "given", "declared", "true"),
    [
        (computed_flatten, (2, 3, 4), ("batch", 7), (2, 12)),
        (computed_flatten, ("batch", 3, 4), ("batch", 12), ("batch", 12)),
        (computed_flatten, ("batch", 3, 4), (1, 12), (None, 12)),
        (computed_flatten, ("batch", 3, "n"), ("batch", "own"), ("batch", "own")),
        (
            lambda w, x: conv(w, x, strides=[2, 1]),
            ("n", 4, "h", "w"),
            ("n", 4, "h", "w"),
            ("n", 4, None, "w"),
        ),
        (conv, (1, 4, None, None), (1, 4, 224, 224), (1, 4, None, None)),
    ],
)
def test_only_the_true_part_of_a_declaration_is_kept(nodes, given, declared, true):
    assert declaring(nodes, given, declared) == true
