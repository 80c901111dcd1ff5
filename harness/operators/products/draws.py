"""Random products."""

from typing import Any, NamedTuple

import numpy as np

import ukern
from ukern import FixedPoint, Quant
from ukern.core.arrays import Array, native
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.views import Shape

from ...bfloat16 import BF16
from ...draws import Draw
from ...trial import Trial
from .references import trial

BYTES = ("u1", "i1")
RESULTS = ("s32", "f32", "u8", "fixed")


class Operands(NamedTuple):
    a: Any
    b: Any
    shape: Shape  # of the result
    dense: int | None  # as for Draw.place
    may_round: bool = False


def matrix(d: Draw, rows: int, columns: int, dtype: Any, turned: bool = False) -> Array:
    """With gaps between its rows, or between its columns if `turned`."""
    return d.array((columns, rows), dtype, 1).T if turned else d.array((rows, columns), dtype, 1)


def factor_types(d: Draw, kernel_type: str) -> tuple[Any, Any]:
    if kernel_type == "u8s8":
        return d.choice(BYTES), d.choice(BYTES)
    if kernel_type.startswith("bf16"):
        return d.choice((BF16, "f4")), d.choice((BF16, "f4")) if kernel_type == "bf16bf16" else BF16
    types = {"f32": ("f4", "f4"), "f16": (d.choice(("f4", "f2")), "f2"), "f64": ("f8", "f8")}
    return types[kernel_type]


def factors(d: Draw, kernel_type: str, m: int, k: int, n: int, turned: bool = False) -> Operands:
    """Two matrices that kernels of this type take. With `turned`, b is column-major."""
    a_type, b_type = factor_types(d, kernel_type)
    return Operands(
        matrix(d, m, k, a_type),
        matrix(d, k, n, b_type, turned),
        (m, n),
        1,
        kernel_type == "bf16bf16",
    )


def byte_factors(d: Draw, m: int, k: int, n: int, turned: bool = False) -> Operands:
    a, b = matrix(d, m, k, d.choice(BYTES)), matrix(d, k, n, d.choice(BYTES), turned)
    return Operands(a, b, (m, n), 1)


def _bias(d: Draw, shape: Shape, dtype: Any, dense: int | None) -> Array | None:
    if not d.flag():
        return None
    own = tuple(d.choice((n, 1)) for n in shape)[d.integer(0, len(shape)) :]
    values = d.values(d.choice((shape[-1:], own)), dtype)
    return d.place(values, dense)


def floats(d: Draw, operands: Operands) -> Trial:
    a, b, shape, dense, may_round = operands
    dtype = np.result_type(*("f4" if is_bfloat16(x.dtype) else native(x.dtype) for x in (a, b)))
    if dtype == np.float16:
        dtype = np.dtype(d.choice(("f2", "f4")))
    elif dtype == np.float32 and (may_round or is_bfloat16(a.dtype) or is_bfloat16(b.dtype)):
        dtype = d.choice((dtype, dtype, BF16))
    bias = _bias(d, shape, d.choice((dtype, dtype, "f2", "f4", "f8", BF16)), dense)
    d.spike(d.choice((a, b)))
    clamp = d.choice((None, None, (-0.5, 1.25), (0, np.inf)))
    return trial(a, b, d.array(shape, dtype, dense), None, bias, clamp, may_round)


def zero_points(d: Draw, dtype: Any, count: int = 1) -> Array:
    info = np.iinfo(dtype)
    if count > 1 and d.flag():
        return d.values((count,), dtype).astype(int)
    return np.array([d.choice((0, info.min + 128, info.min, d.integer(info.min, info.max)))])


def quant(d: Draw, dtype: Any, count: int) -> Quant:
    scales = 0.01 + d.rng.random(d.choice((1, max(count, 1)))) * 0.02
    return Quant(scales, zero_points(d, dtype, count))


def integers(d: Draw, operands: Operands, result: str) -> Trial:
    a, b, shape, dense, _ = operands
    dtype = {"s32": "i4", "f32": "f4"}.get(result) or d.choice(BYTES)
    quants: list[Any] = [int(zero_points(d, x.dtype)[0]) for x in (a, b)]
    if result in ("f32", "u8"):
        quants[0] = quant(d, a.dtype, (1, *a.shape)[-2])
        quants[1] = d.choice((quant(d, b.dtype, b.shape[-1] if len(b.shape) > 1 else 1), quants[1]))
    typical = 5000 * a.shape[-1] ** 0.5 + 1  # of the sums, so that few results saturate
    clamp = d.choice((None, (-3, 20000)))
    out_quant: Any = None
    if result in ("u8", "fixed"):
        zero, least = int(zero_points(d, dtype)[0]), np.iinfo(dtype).min
        clamp = clamp and (least + 20, least + 200)
        scale = 0.02 * (0.02 if isinstance(quants[1], Quant) else 1) * typical / 40
        out_quant = Quant(scale * d.choice((1, 1, 2**-13, 2**14)), zero)
    if result == "fixed":
        shift = d.choice((int(np.log2(typical / 80 + 1)), 0, 1, 31))
        multiplier = d.choice((2**30, 2**31 - 1, d.integer(0, 2**31 - 1)))
        out_quant = FixedPoint(multiplier >> d.choice((0, 8)), shift, zero)
    bias = _bias(d, shape, "i4", dense)
    if bias is not None and (result in ("s32", "fixed") or d.flag()):
        bias >>= d.choice((16, 2))
    return trial(a, b, d.array(shape, dtype, dense), (*quants, out_quant), bias, clamp)


def either(d: Draw, operands: Operands) -> Trial:
    if operands.a.dtype.itemsize > 1:
        return floats(d, operands)
    return integers(d, operands, d.choice(RESULTS))


def any_operands(d: Draw, types: tuple[Any, ...]) -> Operands:
    """Any of np.matmul's shapes, in any layout, packed or not."""
    most = d.choice(((9, 9, 9), (40, 150, 140), (3, 2200, 70), (150, 70, 330), (20, 700, 3)))
    m, k, n = (d.choice((d.integer(0, side), d.integer(0, side), side)) for side in most)
    batch = tuple(d.choice((2, 3, 1, 2, 0)) for _ in range(d.choice((0, 0, 1, 2)) * (m * n < 3000)))
    operands: list[Any] = []
    for side, shape in ("left", (m, k)), ("right", (k, n)):
        own = tuple(d.choice((count, 1)) for count in batch)[d.choice((0, 0, 1, 2)) :]
        array = d.array((k,) if d.integer(0, 7) == 7 else own + shape, d.choice(types))
        operands.append(ukern.pack(array, side) if d.integer(0, 3) == 3 else array)
    a, b = operands
    right = (0,) if len(b.shape) == 1 else (*b.shape[:-2], 0, b.shape[-1])  # without its depth
    return Operands(a, b, (np.empty((*a.shape[:-1], 0)) @ np.empty(right)).shape, None)
