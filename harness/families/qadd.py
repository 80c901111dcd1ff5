"""Quantised add."""

from functools import partial

import numpy as np

import ukern
from ukern import Quant
from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import Shape

from ..draws import Draw
from ..maps import draw_binary, draw_shape
from ..memory import random_array
from ..trial import Case, Trial

SHAPES = ((224**2, 16), (112**2, 32), (56**2, 64), (28**2, 128), (14**2, 256), (7**2, 512))
DTYPES = {"u8": "u1", "s8": "i1"}
# Scales (a, b, out) that each strategy serves; the first is the one to time.
SCALES = {
    "fixed": ((1, 1, 1), (0.02, 0.035, 0.05), (1.4999, 1.5, 1), (2.99, 1e-6, 1), (1e-30, 1, 1e9)),
    "split": ((4, 4, 1), (0.02, 0.035, 0.007), (32766.7, 32767, 1), (1e-6, 77, 1)),
    "double": ((1e5, 1e5, 1), (1_100_000, 1_100_000.375, 1), (3e38, 3e38, 1e-44), (0.3, 4e4, 1)),
}


def model(a: Array, b: Array, quants: tuple[Quant, ...], clamp: tuple[int, int] | None) -> Array:
    """The bits of ukern.qadd."""
    info = np.iinfo(a.dtype)
    (sa, sb, so), (za, zb, zo) = [q.scale for q in quants], [q.zero_point for q in quants]
    x, y = a.astype(np.int64), b.astype(np.int64)
    if sa / so + sb / so <= 3:
        ma, mb, up = int(sa / so * 8192 + 0.5), int(sb / so * 8192 + 0.5), -info.min
        offset = -(((za + up) * ma + (zb + up) * mb - (zo + up) * 8192) // 256)
        result = ((((x + up) * ma >> 8) + ((y + up) * mb >> 8) + offset + 16) >> 5) - up
    elif max(sa, sb) / so <= 32767:
        ma, mb = int(sa / so * 32768 + 0.5), int(sb / so * 32768 + 0.5)
        result = (((x - za) * ma + (y - zb) * mb + 16384) >> 15) + zo
    else:
        with np.errstate(over="ignore", under="ignore"):
            real = np.float32(((x - za) * sa + (y - zb) * sb) * (1 / so))
        result = np.rint(real).astype(np.float64) + zo
    return np.asarray(np.clip(result, *(clamp or (info.min, info.max)))).astype(a.dtype)


def trial(
    a: Array, b: Array, quants: tuple[Quant, ...], clamp: tuple[int, int] | None, out: Array
) -> Trial:
    footprint = a.nbytes + b.nbytes + (out is not a) * out.nbytes
    return Trial(
        ukern.qadd, (a, b, *quants), {"clamp": clamp, "out": out},
        lambda: (model(a, b, quants, clamp), None), out.size, Work(footprint),
    )  # fmt: skip


def timed(shape: Shape, scales: tuple[float, ...], dtype: str, in_place: bool = False) -> Trial:
    a, b, out = (random_array(shape, dtype, seed) for seed in range(3))
    least = int(np.iinfo(dtype).min)
    quants = tuple(Quant(scale, least + 127) for scale in scales)
    return trial(a, b, quants, (least + 1, least + 254), a if in_place else out)


def draw_clamp(d: Draw, dtype: str) -> tuple[int, int] | None:
    info = np.iinfo(dtype)
    low = d.integer(info.min, info.max)
    return d.choice((None, (low, d.integer(low, info.max))))


def draw_quant(d: Draw, scale: float, dtype: str) -> Quant:
    return Quant(scale, d.integer(np.iinfo(dtype).min, np.iinfo(dtype).max))


def _drawn(d: Draw, shape: Shape, dtype: str, strategy: str, dense: int | None) -> Trial:
    quants = tuple(draw_quant(d, scale, dtype) for scale in d.choice(SCALES[strategy]))
    a, b, out = draw_binary(d, shape, partial(d.values, dtype=dtype), dense)
    return trial(a, b, quants, draw_clamp(d, dtype), out)


def draw(d: Draw, kernel: Kernel) -> Trial:
    return _drawn(d, draw_shape(d, kernel), DTYPES[kernel.type], kernel.strategy, 1)


def draw_call(d: Draw) -> Trial:
    shape = tuple(
        d.integer(0, most) for most in d.choice(((), (300,), (3, 3000, 5), (5, 6, 7, 70)))
    )
    return _drawn(d, shape, d.choice(("u1", "i1")), d.choice(tuple(SCALES)), None)


def cases(kernel: Kernel) -> list[Case]:
    scales, dtype = SCALES[kernel.strategy][0], DTYPES[kernel.type]
    name = "784x128" if kernel.strategy == "fixed" else f"784x128_ratio_{scales[0]:g}"
    return [Case(name, partial(timed, (784, 128), scales, dtype))]


def standard() -> list[Case]:
    return [
        Case(f"qadd/{rows}x{channels}{note}", partial(timed, (rows, channels), *args), group)
        for group, note, args in (
            ("qadd", "", (SCALES["fixed"][0], "u1")),
            ("qadd, in place", "/in_place", (SCALES["fixed"][0], "u1", True)),
            ("qadd, scales 0.02, 0.035, 0.05", "/scaled", (SCALES["fixed"][1], "u1")),
        )
        for rows, channels in SHAPES
    ]
