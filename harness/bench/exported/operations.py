"""The exported `ukern_matmul` and `ukern_transpose` against the library's plans, on drawn shapes."""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_ssize_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import UINT8, Array, address, aligned_empty
from ukern.export.kit.files import write_kit
from ukern.export.kit.selection import select

from ...draws import Draw
from ...families.transpose import ELEMENTS, timed
from ...filters import selected_variants
from ...memory import random_array
from ...operators.products.references import trial
from ...trial import Trial
from ..figures import Figure
from ..measuring import OWN
from ..timing import in_c, race
from .building import make, output_of
from .models import LIBRARY

CASES, MOST_ELEMENTS, MOST_PRODUCTS = 80, 1 << 23, 1 << 28
TYPES = "f2", "f4", "f8"  # in the order of ukern_type
LOOPS = Path(__file__).with_name("loops.c")


def _built(folder: Path) -> Any:
    variants = selected_variants(r"_x\d+_transpose_|_f(16|32|64)_(gemm|dot)_")
    write_kit(*select(variants, [], None), folder)
    make(folder)
    inputs = LOOPS, folder / "libukern_kernels.a"
    output_of(
        "cc", "-O2", "-shared", "-fPIC", "-I", folder, *inputs, "-lm", "-o", folder / "loops.so"
    )
    library = ctypes.CDLL(str(folder / "loops.so"))
    library.time_transpose.restype = library.time_matmul.restype = ctypes.c_double
    library.ukern_pack_bytes.restype = c_size_t
    return library


def _arguments(*values: Array | int) -> list[Any]:
    return [c_void_p(address(v)) if isinstance(v, np.ndarray) else c_ssize_t(v) for v in values]


def _raced(name: str, case: Trial, timer: Callable[[Any], float]) -> Figure:
    case.check(lambda: (timer(c_size_t(1)), case.kwargs["out"])[1])
    timers = {OWN: lambda count: timer(c_size_t(count)), LIBRARY: in_c(case.plan())}
    return Figure(name, {name: t.median for name, t in race(timers, fills_l3=True).items()})


def _lengths(d: Draw, count: int) -> list[int]:
    """A third of them are short, where the planners' choices differ most."""
    return [
        d.integer(1, 8) if d.integer(0, 2) == 2 else round(2 ** (d.integer(30, 160) / 10))
        for _ in range(count)
    ]


def _transposes(library: Any, d: Draw) -> Iterator[Figure]:
    shapes = [[50176, 3], [3, 50176], [1024, 1024], [1025, 1025]]
    while len(shapes) < CASES:
        shapes += [s for s in [_lengths(d, 2)] if 256 <= s[0] * s[1] <= MOST_ELEMENTS]
    for index, (height, width) in enumerate(shapes):
        size = 4 if index < 4 else d.choice(tuple(ELEMENTS))
        x = random_array((height, width, *ELEMENTS[size][1]), ELEMENTS[size][0])
        case = timed(x, (1, 0, 2)[: x.ndim])
        given = _arguments(size, x, case.kwargs["out"], width, height)
        yield _raced(f"x{8 * size}/{height}x{width}", case, partial(library.time_transpose, *given))


def _products(library: Any, d: Draw) -> Iterator[Figure]:
    shapes: list[list[int]] = []
    while len(shapes) < CASES:
        m, k, n = shape = _lengths(d, 3)
        fits = max(m * k, k * n, m * n) <= MOST_ELEMENTS and 4096 <= m * k * n <= MOST_PRODUCTS
        shapes += [shape] * fits
    for m, k, n in shapes:
        type = d.choice(("f4", "f4", *TYPES))
        sums = np.promote_types(type, "f4")
        a, b, c = (
            random_array((m, k), sums),
            random_array((k, n), type, 1),
            random_array((m, n), sums),
        )
        code, weights = TYPES.index(type), aligned_empty((64,), UINT8)
        data = aligned_empty((library.ukern_pack_bytes(*_arguments(0, code, k, n)),), UINT8)
        library.ukern_pack(*_arguments(0, code, k, n, b, b.itemsize * n, b.itemsize, data, weights))
        given = _arguments(weights, m, a, a.itemsize * k, c, c.itemsize * n)
        case = trial(a, ukern.pack(b), c, None)
        yield _raced(f"{b.dtype}/{m}x{k}x{n}", case, partial(library.time_matmul, *given))


def figures(folder: Path, seed: int) -> Iterator[tuple[str, list[Figure]]]:
    library, d = _built(folder), Draw.seeded(seed)
    yield "ukern_transpose", list(_transposes(library, d))
    yield "ukern_matmul", list(_products(library, d))
