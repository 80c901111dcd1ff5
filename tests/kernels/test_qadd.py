"""ukern.qadd against the real sum, in exact arithmetic where the operands cancel."""

import numpy as np
import pytest

import ukern
from ukern import Quant
from ukern.core import kernels
from ukern.harness.families.qadd import DTYPES, SCALES, keeping_ties, model, strategy_for

AWKWARD = [(1e-6, 1, 1), (1000, 1, 1), (1, 1000, 1), (1.5, 1.5001, 1), (32767.01, 32767, 1)]
AWKWARD += [(2047.93, 2048.01, 1), (1e31, 1e31, 1e31), (1e-40, 3e-40, 2e-40)]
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


def in_float32(a, b, quants):
    """DequantizeLinear twice, Add and QuantizeLinear."""
    (sa, za), (sb, zb), (so, zo) = [(np.float32(q.scale), q.zero_point) for q in quants]
    total, info = (a.astype("f4") - za) * sa + (b.astype("f4") - zb) * sb, np.iinfo(a.dtype)
    return np.clip(np.rint(total / so) + zo, info.min, info.max)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("scale", [1, 2.0**-120, 2.0**110, 49 * 2.0**-130])
def test_an_exact_tie_rounds_to_even(dtype, scale):
    a, half = np.array([1, 3, 5, 7], dtype), Quant(scale / 2)
    assert ukern.qadd(a, 0 * a, half, half, Quant(scale)).tolist() == [0, 2, 2, 4]
    # The zero point is added after rounding, so an odd one makes the results odd.
    assert ukern.qadd(0 * a, a, half, half, Quant(scale, 1)).tolist() == [1, 3, 3, 5]


@pytest.mark.parametrize("scale", [0.1, 0.037, 1 / 3, 1234.567])
def test_ties_round_to_even_at_scales_whose_products_float32_would_round(scale):
    (a, b), q, doubled = all_pairs("u1"), Quant(scale), Quant(2 * scale)
    assert np.array_equal(ukern.qadd(a, b, q, q, doubled), np.rint((a + b.astype(float)) / 2))
    assert np.array_equal(ukern.qadd(a, 0, q, Quant(0.0123), doubled), np.rint(a / 2))


def realistic_quants(rng, dtype):
    """As calibration gives them, as people type them, and with ratios that bring many near ties."""
    a, b = 0.03 * 2 ** rng.uniform(-2, 2, 2)
    calibrated = a, b, (a + b) * 2 ** rng.uniform(-4, 0.5)
    kinds = [calibrated] * 4 + [rng.integers(1, 30, 3) / 100, 2.0 ** rng.integers(-8, -2, 3)]
    kinds += (a, a, 2 * a), (a, a, b), (a, b, a), (a, b, a + b)
    zeros = rng.choice([0, 128, *rng.integers(256, size=3)], 3) + np.iinfo(dtype).min
    return tuple(map(Quant, kinds[rng.integers(len(kinds))], zeros))


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_under_a_thousandth_of_the_sums_differ_from_float32_at_any_scales(dtype):
    rng, (a, b), taken = np.random.default_rng(2), all_pairs(dtype), []
    for _ in range(200):
        quants = realistic_quants(rng, dtype)
        plan, quants = ukern.plan(ukern.qadd, a, b, *quants), keeping_ties(quants)
        differs = plan() != in_float32(a, b, quants)
        x, y = a.astype(int) - quants[0].zero_point, b.astype(int) - quants[1].zero_point
        for spread in 2, 8, 32, 1e9:
            density = np.exp(-(abs(x) + abs(y)) / spread)
            assert np.average(differs, weights=density) < 0.001, quants
        taken.append(kernels.variants()[plan.kernels[0]].strategy)
        assert taken[-1] == strategy_for(quants, np.iinfo(dtype).min), quants
    assert taken.count("fixed") > 80 and taken.count("split") > 20


@pytest.mark.parametrize("kernel", VARIANTS, ids=lambda kernel: kernel.name)
def test_a_tail_has_the_bits_of_the_body(kernel):
    a, b = all_pairs(DTYPES[kernel.type])
    quants = tuple(
        Quant(scale, 127 + np.iinfo(a.dtype).min) for scale in SCALES[kernel.strategy][1]
    )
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
