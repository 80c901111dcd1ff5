"""Products with block weights, and matmul with them."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, UINT8, Array, native
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import ceil_div
from ukern.ops.pack import Packed, in_blocks
from ukern.steps.products.blockwise import arithmetic
from ukern.steps.products.codes import BlockLayout, Codes

from ..bfloat16 import BF16, numbers
from ..draws import Draw
from ..memory import random_array
from ..operators.products.references import float_product
from ..trial import Case, Trial

STANDARD_ROWS = 1, 4, 32, 128
STANDARD_WEIGHTS = (576, 1536), (2048, 2048), (4096, 11008)


def layout_of(value: Any) -> BlockLayout | None:
    layout = value.packing.layout if isinstance(value, Packed) else None
    return layout if isinstance(layout, BlockLayout) else None


def rounding_errors(x: Array, run: int) -> Array:
    """The most that each value may move as the runs of the last axis are rounded to 8 bits."""
    k = x.shape[-1]
    padded = np.zeros((*x.shape[:-1], ceil_div(k, run), run))
    padded.reshape(*x.shape[:-1], padded.shape[-2] * run)[..., :k] = np.abs(x)
    return np.repeat(np.maximum(padded.max(-1), 2.0**-119) / 253.9, run, -1)[..., :k]


def trial(a: Any, b: Any, out: Array, rounded: bool, bias: Any = None, clamp: Any = None) -> Trial:
    """One of a and b is quantised."""
    layout, other = layout_of(b) or layout_of(a), a if layout_of(b) else b
    assert layout

    def reference() -> tuple[Array, Array]:
        x, y = (v.unpack() if isinstance(v, Packed) else numbers(v) for v in (a, b))
        result, tolerance = float_product(x, y, bias, clamp, native(out.dtype))
        if not rounded:
            return result, tolerance
        if other is a:
            moved = rounding_errors(x, layout.run) @ np.abs(y)
        else:
            moved = np.abs(x) @ np.moveaxis(errors(y), -1, -min(y.ndim, 2))
        return np.where(np.isfinite(moved), result, np.nan), tolerance + moved

    def errors(y: Array) -> Array:
        return rounding_errors(np.moveaxis(y, -min(y.ndim, 2), -1), layout.run)

    read = a.nbytes + b.nbytes
    work = Work(read + out.nbytes, out.size * layout.k, arithmetic(layout, rounded), read=read)
    options = {
        "bias": bias,
        "clamp": clamp,
        "out": out,
        **({"precision": "int8"} if rounded else {}),
    }
    return Trial(ukern.matmul, (a, b), options, reference, out.size, work)


def draw_codes(d: Draw, k: int, n: int, bits: int, block: int) -> Codes:
    """Any that a file may have."""
    blocks = n, ceil_div(k, block)
    zeros = {
        0: None,
        1: d.values(blocks, UINT8) >> 8 - bits,
        4: (d.values(blocks, FLOAT32) + 1) * 2 ** (bits - 1),
    }[d.choice((0, 1, 4))]
    codes = d.values((*blocks, block * bits // 8), UINT8)
    return Codes(k, bits, codes, d.values(blocks, FLOAT32), zeros)


def _addends(d: Draw, shape: tuple[int, ...], dtype: Any = FLOAT32) -> dict[str, Any]:
    kept = tuple(n if d.flag() else 1 for n in shape)
    bias = d.choice((None, shape[-1:], shape, kept))
    clamp = d.choice((None, None, (-0.5, 2.0)))
    return {"bias": None if bias is None else d.array(bias, dtype), "clamp": clamp}


def draw_product(d: Draw, m: int, n: int, bits: int, block: int, rounded: bool) -> Trial:
    k = d.around(d.choice((block, 16)), least=1)
    values = d.values((m, k), FLOAT32)
    if d.integer(0, 3) == 3:  # the largest sums
        values = np.sign(values) if d.flag() else np.full_like(values, -1)
    d.spike(values)
    weights = draw_codes(d, k, n, bits, block)
    b = in_blocks([weights], weights.layout, (k, n), "right")
    return trial(d.place(values, 1), b, d.array((m, n), FLOAT32, 1), rounded, **_addends(d, (m, n)))


def bits_of(kernel: Kernel) -> int:
    return int(kernel.type[-1])


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, n = d.around(kernel.rows, d.choice((3, 3, 40))), d.around(d.choice((kernel.columns, 16)), 4)
    block = d.choice((32, 16, 64, 48))
    return draw_product(d, m, n, bits_of(kernel), block, kernel.type.startswith("s8"))


def draw_call(d: Draw) -> Trial:
    m, k, n = d.around(6, least=0), d.around(16, 4, least=0), d.around(16, least=0)
    stacks = [((), ()), ((), ()), ((2,), ()), ((), (2,)), ((3, 1), (2,)), ((2,), (1,)), ((), (0,))]
    a, b = d.choice(stacks)
    a, b = d.choice(((*a, m, k), (*a, m, k), (k,))), d.choice(((*b, k, n), (*b, k, n), (k,)))
    shape = (np.zeros(a) @ np.zeros(b)).shape
    sides: list[Any] = [d.array(s, d.choice(("f4", "f4", "f4", "f2", BF16))) for s in (a, b)]
    at = d.choice((1, 1, 1, 0))
    sides[at] = ukern.pack(
        sides[at], ("left", "right")[at], bits=d.choice((4, 8)), block=d.choice((32, 16, 128))
    )
    d.spike(sides[1 - at])
    addends = _addends(d, shape, d.choice(("f4", "f4", "f8", "f2")))
    return trial(sides[0], sides[1], d.array(shape, FLOAT32), d.flag(), **addends)


def timed(m: int, k: int, n: int, bits: int, rounded: bool, block: int = 32) -> Trial:
    weights = ukern.pack(random_array((n, k), FLOAT32).T, bits=bits, block=block)
    return trial(random_array((m, k), FLOAT32), weights, random_array((m, n), FLOAT32), rounded)


def cases(kernel: Kernel) -> list[Case]:
    build = partial(timed, 120, 512, 192, bits_of(kernel), kernel.type.startswith("s8"))
    return [Case("120x512x192", build)]


def standard() -> Iterator[Case]:
    for rounded, (k, n), m in product((True, False), STANDARD_WEIGHTS, STANDARD_ROWS):
        group = f"matmul/4bit/{'int8' if rounded else 'float'}"
        yield Case(
            f"{group}/{m}x{k}x{n}", partial(timed, m, k, n, 4, rounded), group, routine=False
        )


# The widths of language models' layers, from MiniLM's to a 7B's.
SWEPT_SIDES = 384, 576, 768, 896, 1024, 1536, 2048, 2560, 3072, 4096, 4864, 8192, 11008
MOST_SWEPT_WEIGHTS, MOST_SWEPT_PRODUCTS = 2**23, 2**29


def sweep(d: Draw) -> Case:
    k = d.choice(SWEPT_SIDES)
    n = d.choice([n for n in SWEPT_SIDES if k * n <= MOST_SWEPT_WEIGHTS])
    m = min(d.choice((1, 1, d.integer(2, 8), d.integer(9, 300))), MOST_SWEPT_PRODUCTS // (k * n))
    bits, block, rounded = d.choice((4, 4, 8)), d.choice((32, 32, 64, 128)), d.flag()
    name = f"matmul/{bits}bit/{'int8' if rounded else 'float'}/block{block}/{m}x{k}x{n}"
    return Case(name, partial(timed, m, k, n, bits, rounded, block), "matmul, block weights")
