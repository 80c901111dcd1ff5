"""Winograd's algorithm inside models."""

import pickle

import numpy as np
import pytest
from small_models import answer, conv, floats, model, quantised_conv, rounded

import ukern

SHAPE = (2, 24, 21, 18)
X = floats(*SHAPE)


def residual_block(w, x):
    first = w("Relu", conv(w, w("Relu", conv(w, x, 40, 24, 1)), 40, 40))
    return conv(w, w("Relu", w("Add", conv(w, first, 40, 40), first)), 8, 40, 1)


PROTO = model(residual_block, SHAPE)


@pytest.mark.parametrize("outlier", [1, 1e9, np.nan])
def test_the_guard_keeps_the_residual_and_the_activation(outlier):
    x, mask = X.copy(), np.ones((2, 8, 21, 18), bool)
    x[1, 3, 9, 9], mask[1, :, 7:12, 7:12] = outlier, False
    net, expected = ukern.load(PROTO), answer(PROTO, x)
    assert [step.driver for step in ukern.plan(net, x).program.steps].count("winograd") == 2
    y = net(x)
    np.testing.assert_allclose(y[mask], expected[mask], atol=3e-5 * abs(expected[mask]).max())
    np.testing.assert_allclose(y[~mask], expected[~mask], atol=3e-5 * outlier)


def test_kept_points_count_and_give_way_to_max_bytes():
    proto = model(lambda w, x: conv(w, x, 256, 256), (None, 256, 8, 8))
    direct, x = ukern.load(proto, algorithm="direct"), floats(1, 256, 8, 8)
    roomy, tight = ukern.load(proto), ukern.load(proto, max_bytes=2 * direct.nbytes)
    assert 4.9 < roomy.nbytes / direct.nbytes < 5.1 and tight.nbytes < 1.01 * direct.nbytes
    np.testing.assert_allclose(tight(x), roomy(x), atol=1e-5)


def test_a_pickle_keeps_the_algorithm():
    net = pickle.loads(pickle.dumps(ukern.load(PROTO, algorithm="direct")))
    assert not any("winograd" in name for name in ukern.plan(net, X).kernels)


def test_8_bit_layers_have_the_direct_bits_at_every_size():
    def build(w, x):
        y = rounded(w, quantised_conv(w, rounded(w, x), 40, 24))
        return rounded(w, quantised_conv(w, rounded(w, w("Tanh", y)), 20, 40))

    proto = model(build, (None, 24, None, None))
    net, direct = ukern.load(proto), ukern.load(proto, algorithm="direct")
    for images, height, width in [(1, 40 - n, 20 + 3 * n) for n in range(12)] + [(3, 1, 9)]:
        x = floats(images, 24, height, width) * 4
        assert (net(x) == direct(x)).all() and len(np.unique(direct(x))) > 50
    assert ukern.load(proto, max_bytes=17 * (40 * 24 + 20 * 40) * 9).nbytes == direct.nbytes
