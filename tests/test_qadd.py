"""ukern.qadd against the real sum, in exact arithmetic where the operands cancel."""

import numpy as np
import pytest

import ukern
from ukern import Quant
from ukern.core import kernels
from ukern.harness.families.qadd import DTYPES, SCALES, model

AWKWARD = [(1e-6, 1, 1), (1000, 1, 1), (1, 1000, 1), (1.5, 1.5001, 1), (32767.01, 32767, 1)]
VARIANTS = [k for k in kernels.family("qadd") if k.supported]


def all_pairs(dtype):
    values = np.arange(256, dtype=np.uint8).view(dtype)
    return np.repeat(values, 256), np.tile(values, 256)


def error(a, b, quants, result):
    qa, qb, out = quants
    # Each product is exact in float64, and so is their sum wherever they cancel.
    real = (a.astype(float) - qa.zero_point) * qa.scale + (
        b.astype(float) - qb.zero_point
    ) * qb.scale
    info = np.iinfo(a.dtype)
    return np.abs(result - np.clip(real / out.scale + out.zero_point, info.min, info.max)).max()


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("scales", [*sum(SCALES.values(), ()), *AWKWARD], ids=str)
def test_every_pair_is_within_the_bound(scales, dtype):
    a, b = all_pairs(dtype)
    for zero_points in (127, 127, 127), (0, 255, 3), (255, 0, 250):
        quants = [
            Quant(s, z + np.iinfo(dtype).min) for s, z in zip(scales, zero_points, strict=True)
        ]
        assert error(a, b, quants, ukern.qadd(a, b, *quants)) <= 0.6


def test_random_scales_are_within_the_bound():
    rng, (a, b) = np.random.default_rng(0), all_pairs("u1")
    for octaves in [2] * 60 + [20] * 60:
        quants = [Quant(2 ** rng.uniform(-octaves, octaves), rng.integers(256)) for _ in range(3)]
        assert error(a, b, quants, ukern.qadd(a, b, *quants)) <= 0.6, quants


@pytest.mark.parametrize("kernel", VARIANTS, ids=lambda kernel: kernel.name)
def test_a_tail_has_the_bits_of_the_body(kernel):
    a, b = all_pairs(DTYPES[kernel.type])
    quants = tuple(Quant(scale, 100) for scale in SCALES[kernel.strategy][1])
    expected = model(a, b, quants, None)
    for length in 3, 50, kernel.columns + 1, a.size:
        rows = -(-a.size // length)
        # A gap after each row keeps the rows apart.
        x, y, out = np.zeros((3, rows, length + 1), a.dtype)[..., :length]
        x[...], y[...] = np.resize(a, x.shape), np.resize(b, x.shape)
        ukern.plan(ukern.qadd, x, y, *quants, out=out, kernel=kernel.name)()
        assert np.array_equal(out.ravel()[: a.size], expected)


@pytest.mark.parametrize("count", [5, 72, 500])
@pytest.mark.parametrize("kept", [(0, 0, 1), (1, 0, 1), (0, 1, 0), (1, 1, 0), (0, 0, 0)])
def test_short_rows_broadcast(kept, count):
    whole = 2, 333, count
    rng, quants = np.random.default_rng(1), (Quant(0.02, 3), Quant(0.035, 200), Quant(0.05, 90))
    a, b = (rng.integers(0, 256, shape, np.uint8) for shape in (whole, np.where(kept, whole, 1)))
    expected = model(a, b, quants, None)
    assert np.array_equal(ukern.qadd(a, b, *quants, out=a), expected)
