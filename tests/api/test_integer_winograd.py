"""8-bit layers by Winograd's algorithm: the direct way's bits, up to the limits of int16 and int32."""

import pickle

import numpy as np
import pytest

import ukern
from ukern import Quant
from ukern.core.target import host
from ukern.steps.convolutions.qwinograd import side_of, sides_on

RNG = np.random.default_rng(5)
KERNELS = host().usable("qwinograd", "u8")
WEIGHT = RNG.integers(-127, 128, (200, 40, 3, 3), "i1")
SMALL = [] if host().has("dot") else [(1, 40, 14, 15)]  # a dot product may serve these better

pytestmark = pytest.mark.skipif(not KERNELS, reason="no ISA here multiplies pairs of int16")
by_default = pytest.mark.skipif(not sides_on(host()), reason="a dot product serves instead")


def layers(weight, step, zero=0, **options):
    """The default one and the direct one. A result's step is that many of a sum's."""
    quants = {
        "input_quant": Quant(1, 7),
        "weight_quant": Quant(1, zero),
        "out_quant": Quant(step, 128),
    }
    return [ukern.Conv2d(weight, algorithm=a, **quants, **options) for a in ("auto", "direct")]


def is_winograd(conv, x):
    return any("winograd" in name for name in ukern.plan(conv, x).kernels)


@by_default
@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("shape", [*SMALL, (1, 40, 30, 31), (2, 40, 61, 45)])
def test_it_is_the_default_and_has_the_direct_bits(shape, dilation, threads):
    conv, direct = layers(WEIGHT, 3000, padding=dilation, dilation=dilation)
    x = RNG.integers(0, 256, shape, "u1")
    assert is_winograd(conv, x) and not is_winograd(direct, x)
    expected = direct(x)
    assert len(np.unique(expected)) > 200
    assert (conv(x, threads=threads) == expected).all()
    assert (pickle.loads(pickle.dumps(conv))(x) == expected).all()


@by_default
def test_an_image_of_a_few_pixels_runs_directly():
    assert not is_winograd(layers(WEIGHT, 3000, padding=1)[0], np.zeros((1, 40, 2, 2), "u1"))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda k: k.name)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_that_it_takes_do_not_wrap(kernel, sign):
    most = {4: 115, 2: 1841}[side_of(kernel)]  # channels, at 9 × 127 × 255 each
    for channels in most, most + 1:
        weight = np.full((3, channels, 3, 3), sign * 127, "i1")
        conv, direct = layers(weight, channels * 3000, layout="NHWC")
        x = np.full((1, 6, 6, channels), 255, "u1")
        assert (direct(x) == 128 + sign * 94).all() and (conv(x) == direct(x)).all()
        if channels == most:
            assert (ukern.plan(conv, x, kernel=kernel.name)() == direct(x)).all()
        else:
            with pytest.raises(ValueError, match="cannot serve"):
                ukern.plan(conv, x, kernel=kernel.name)


@pytest.mark.parametrize("value", [227, 228, 255])
def test_weights_far_from_their_zero_point_do_not_wrap(value):
    weight = np.zeros((32, 32, 3, 3), "u1")
    weight[:, ::2] = value
    conv, direct = layers(weight, 60000, padding=1)
    x = RNG.integers(0, 256, (1, 32, 24, 24), "u1")
    assert len(np.unique(direct(x))) > 20 and (conv(x) == direct(x)).all()
