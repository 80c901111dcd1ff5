"""Only a model's products and convolutions flush subnormals."""

import numpy as np
import pytest
from small_models import model

import ukern

FREE = ("batch", 16, "height", "width")
TINY = np.float32(2.0**-130)
IDENTITY = np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1)


def test_a_quotient_of_subnormals():
    loaded = ukern.load(model(lambda w, x: w("Div", x, 2e-39), (1,)))
    assert loaded(np.float32([1e-39])) == np.float32(1e-39) / np.float32(2e-39)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [("Relu", {}), ("MaxPool", {"kernel_shape": [2, 2]}), ("GlobalAveragePool", {})],
)
def test_activations_and_pools_keep_them(op, attrs):
    loaded = ukern.load(model(lambda w, x: w(op, x, **attrs), FREE))
    assert (loaded(np.full((1, 16, 4, 4), TINY)) == TINY).all()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("shape", "driver"),
    [((1, 16, 1, 1), "map"), ((1, 16, 300, 300), "tiles"), ((64, 16, 64, 64), "chunks")],
)
def test_steps_after_a_convolution_keep_them(shape, driver, threads):
    def nodes(w, x):
        y = w("Relu", w("Conv", x, IDENTITY))
        return w("Div", w("Mul", y, TINY), 2 * TINY)

    loaded, x = ukern.load(model(nodes, FREE), threads=threads), np.ones(shape, np.float32)
    assert driver in [step.driver for step in ukern.plan(loaded, x).program.steps]
    assert (loaded(x) == 0.5).all()


@pytest.mark.parametrize(("op", "x"), [("Mul", 1), ("Add", 0)])
def test_a_subnormal_constant_is_not_folded_into_a_convolution(op, x):
    loaded = ukern.load(model(lambda w, x: w(op, w("Conv", x, IDENTITY), TINY), FREE))
    assert (loaded(np.full((1, 16, 2, 2), x, np.float32)) == TINY).all()


@pytest.mark.parametrize("shape", [(1, 16, 1, 1), (1, 16, 300, 300), (64, 16, 64, 64)])
@pytest.mark.parametrize(
    "layer",
    [
        lambda w, x: w("Conv", x, IDENTITY),
        lambda w, x: w("Conv", x, np.ones((16, 1, 3, 3), np.float32), group=16, pads=[1] * 4),
        lambda w, x: w("MatMul", x, w("Sigmoid", x)),
    ],
    ids=["dense", "depthwise", "product"],
)
def test_products_flush_them_on_every_thread_and_the_callers_mode_is_kept(layer, shape):
    loaded = ukern.load(model(lambda w, x: layer(w, w("Relu", x)), FREE), threads=2)
    x = np.full(shape, TINY)
    assert not loaded(x).any()
    assert (x * 2).all()
