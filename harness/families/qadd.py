"""Quantised add."""

from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

import ukern
from ukern import Quant
from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.target import host
from ukern.core.views import Shape
from ukern.steps import maps

from ..draws import Draw
from ..maps import draw_binary, draw_shape
from ..memory import random_array
from ..trial import Case, Trial

SHAPES = ((224**2, 16), (112**2, 32), (56**2, 64), (28**2, 128), (14**2, 256), (7**2, 512))
DTYPES = {"u8": "u1", "s8": "i1"}
Quants = tuple[Quant, ...]  # of a, b and the result

# Scales (a, b, out) that each strategy serves at central zero points; the first is the one to time.
CALIBRATED, ROUND = (0.0213744, 0.0348207, 0.0463171), (0.02, 0.035, 0.05)
SCALES = {
    "fixed": (
        (1, 1, 1), CALIBRATED, (0.984375, 0.9843, 1.0001), (2.99, 1e-6, 1), (1e-30, 1, 1e9),
        (15.0001, 15.9997, 1),
    ),
    "split": (ROUND, (0.5, 0.5, 1), (0.1, 0.1, 0.2), (2047.7, 2048, 1), (1e-6, 77, 1)),
    "double": ((1e5, 1e5, 1), (1_100_000, 1_100_000.375, 1), (3e38, 3e38, 1e-44), (0.3, 4e4, 1)),
}  # fmt: skip


def _steps(strategy: str, x: Array, y: Array, quants: Quants) -> Array:
    """The rounded sum, for int64 operands less their zero points."""
    sa, sb, so = [q.scale for q in quants]
    if strategy == "fixed":
        shift = max(n for n in range(16, 21) if (sa / so + sb / so) * 2**n <= 126 << 14)
        wa, wb = int(sa / so * 2**shift + 0.5), int(sb / so * 2**shift + 0.5)
        return np.asarray((x * wa + y * wb + 2 ** (shift - 1)) >> shift)
    with np.errstate(over="ignore", under="ignore"):
        if strategy == "split":
            total = x.astype("f4") * np.float32(sa) + y.astype("f4") * np.float32(sb)
            real = total / np.float32(so)
        else:
            real = np.float32((x * sa + y * sb) * (1 / so))
    return np.asarray(np.rint(real), np.float64)


@lru_cache(64)
def strategy_for(quants: Quants, least: int) -> str:
    """The rule of qadd_choice.h, by trying every pair. `least` is the type's lowest value."""
    (sa, sb, so), (za, zb, zo) = [q.scale for q in quants], [q.zero_point for q in quants]
    if sa / so + sb / so > 4096 or not all(2**-100 <= s <= 2**100 for s in (sa, sb, so)):
        return "double"
    if sa / so + sb / so > 31:
        return "split"
    x, y = np.meshgrid(np.arange(256) + least - za, np.arange(256) + least - zb)
    fixed, split = (
        np.clip(_steps(name, x, y, quants), least - zo, least + 255 - zo)
        for name in ("fixed", "split")
    )
    x, y, between = (values[fixed != split] for values in (x, y, (fixed + split) / 2))
    share = (2**24 // ((abs(x) + 1) * (abs(y) + 1))).sum()
    return "split" if share >= 2**24 // 1000 or (x * sa + y * sb == between * so).any() else "fixed"


def keeping_ties(quants: Quants) -> Quants:
    """With the scales as ratios, if one of those is a fraction in 256ths."""
    ratios = [Fraction(q.scale) / Fraction(quants[2].scale) for q in quants]
    ties = any(ratio.denominator > 1 and 256 % ratio.denominator == 0 for ratio in ratios)
    if not ties or sum(ratios[:2]) > 31 or min(ratios) < 2**-100:
        return quants
    return tuple(Quant(q.scales / quants[2].scales, q.zero_point) for q in quants)


def model(a: Array, b: Array, quants: Quants, clamp: tuple[int, int] | None) -> Array:
    """The bits of ukern.qadd."""
    return model_of_a_file(a, b, keeping_ties(quants), clamp)


def model_of_a_file(a: Array, b: Array, quants: Quants, clamp: tuple[int, int] | None) -> Array:
    """The bits of an 8-bit Add in a network."""
    info, (za, zb, zo) = np.iinfo(a.dtype), [q.zero_point for q in quants]
    x, y = a.astype(np.int64) - za, b.astype(np.int64) - zb
    result = _steps(strategy_for(tuple(quants), int(info.min)), x, y, quants) + zo
    return np.asarray(np.clip(result, *(clamp or (info.min, info.max)))).astype(a.dtype)


def _central(scales: tuple[float, ...], least: int) -> Quants:
    return tuple(Quant(scale, least + 127) for scale in scales)


def trial(a: Array, b: Array, quants: Quants, clamp: tuple[int, int] | None, out: Array) -> Trial:
    footprint = a.nbytes + b.nbytes + (out is not a) * out.nbytes
    add = maps.qadd(a.dtype, quants[0], quants[1], quants[2], keeps_ties=True)
    work = add.work(host(), out.size, footprint)
    return Trial(
        ukern.qadd, (a, b, *quants), {"clamp": clamp, "out": out},
        lambda: (model(a, b, quants, clamp), None), out.size, work,
    )  # fmt: skip


def timed(shape: Shape, scales: tuple[float, ...], dtype: str, in_place: bool = False) -> Trial:
    a, b, out = (random_array(shape, dtype, seed) for seed in range(3))
    least = int(np.iinfo(dtype).min)
    return trial(a, b, _central(scales, least), (least + 1, least + 254), a if in_place else out)


def draw_clamp(d: Draw, dtype: str) -> tuple[int, int] | None:
    info = np.iinfo(dtype)
    low = d.integer(info.min, info.max)
    return d.choice((None, (low, d.integer(low, info.max))))


def draw_quant(d: Draw, scale: float, dtype: str) -> Quant:
    return Quant(scale, d.integer(np.iinfo(dtype).min, np.iinfo(dtype).max))


def _drawn(d: Draw, shape: Shape, dtype: str, strategy: str, dense: int | None) -> Trial:
    scales, least = d.choice(SCALES[strategy]), int(np.iinfo(dtype).min)
    quants = tuple(draw_quant(d, scale, dtype) for scale in scales)
    if strategy_for(keeping_ties(quants), least) != strategy:
        quants = _central(scales, least)
    a, b, out = draw_binary(d, shape, partial(d.values, dtype=dtype), dense)
    return trial(a, b, quants, draw_clamp(d, dtype), out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    return _drawn(d, draw_shape(d, kernel), DTYPES[kernel.type], kernel.strategy, 1)


def draw_call(d: Draw) -> Trial:
    longest = d.choice(((), (300,), (3, 3000, 5), (5, 6, 7, 70)))
    shape = tuple(d.integer(0, most) for most in longest)
    return _drawn(d, shape, d.choice(("u1", "i1")), d.choice(tuple(SCALES)), None)


def cases(kernel: Kernel) -> list[Case]:
    scales, dtype = SCALES[kernel.strategy][0], DTYPES[kernel.type]
    ratio = scales[0] / scales[2]
    name = "784x128" if kernel.strategy == "fixed" else f"784x128_ratio_{ratio:g}"
    return [Case(name, partial(timed, (784, 128), scales, dtype))]


def standard() -> list[Case]:
    return [
        Case(f"qadd/{rows}x{channels}{note}", partial(timed, (rows, channels), *args), group)
        for group, note, args in (
            ("qadd", "", (SCALES["fixed"][0], "u1")),
            ("qadd, in place", "/in_place", (SCALES["fixed"][0], "u1", True)),
            ("qadd, scales 0.02, 0.035, 0.05", "/scaled", (ROUND, "u1")),
            ("qadd, calibrated scales", "/calibrated", (CALIBRATED, "u1")),
        )
        for rows, channels in SHAPES
    ]
