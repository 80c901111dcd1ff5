"""Trials of the elementwise kernels that have no public operator of their own."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.target import host
from ukern.core.views import DType, Shape, View
from ukern.steps import typed
from ukern.steps.elementwise import Map, elementwise

from .draws import Draw
from .memory import random_array
from .trial import Case, Trial

TIMED_SHAPE = (28**2, 128)
# By the names that kernels have for them.
DTYPES = {typed.type_name(np.dtype(code)): np.dtype(code) for code in "?BhHiIlLfd"}
Reference = Callable[..., tuple[Array, Array | float | None]]


def _compile(
    b: CallBuilder, make: Callable[..., Map], options: tuple[Any, ...], dtype: DType, *inputs: View
) -> None:
    b.elementwise = True
    shape = np.broadcast_shapes(*(view.shape for view in inputs))
    elementwise(b, make(*options), b.output(shape, dtype), *inputs)


def apply(
    make: Callable[..., Map], options: Hashable, *inputs: Array, out: Array, threads: Any = None
) -> Any:
    """The Map `make(*options)` as an operator."""
    return call(_compile, (make, options, out.dtype), inputs, out, threads)


def map_trial(
    make: Callable[..., Map], options: tuple[Any, ...], reference: Reference, *arrays: Array
) -> Trial:
    """`arrays` are the inputs, which `reference` takes, and then the output."""
    *inputs, out = arrays

    def quietly() -> tuple[Array, Array | float | None]:
        with np.errstate(all="ignore"):
            return reference(*inputs)

    footprint = sum({id(array): array.nbytes for array in arrays}.values())
    work = make(*options).work(host(), out.size, footprint)
    return Trial(apply, (make, options, *inputs), {"out": out}, quietly, out.size, work)


def timed_case(trial: Callable[..., Trial], *dtypes: Any, note: str = "") -> Case:
    """`trial` on random arrays of these types. Those of one type differ in their values."""

    def build() -> Trial:
        seeded = ((dtype, dtypes[:i].count(dtype)) for i, dtype in enumerate(dtypes))
        return trial(*(random_array(TIMED_SHAPE, dtype, seed) for dtype, seed in seeded))

    return Case("x".join(map(str, TIMED_SHAPE)) + note, build)


def draw_shape(d: Draw, kernel: Kernel) -> Shape:
    return d.integer(1, 4), d.around(kernel.columns)


def draw_floats(d: Draw, shape: Shape, dtype: Any, scale: float) -> Array:
    """Values up to `scale`, among which some are zeros, subnormal, huge, infinite or NaN."""
    info = np.finfo(dtype)
    odd = np.array([0, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan], dtype)
    values = (d.values(shape, np.float64) * scale).astype(dtype)
    replaced = d.rng.random(shape) < 0.1
    return np.where(replaced, np.copysign(d.rng.choice(odd, shape), values), values)


def draw_any(d: Draw, shape: Shape, dtype: DType) -> Array:
    """Of any type: small and large values, many of them equal, and those at the ends of types."""
    if dtype.kind == "b":
        return np.asarray(d.rng.random(shape) < 0.5)
    ends = d.rng.choice([0, 0, 0, 1 << 7, 1 << 15, 1 << 31, 1 << 32, -(1 << 31), -(1 << 63)], shape)
    near = (ends + d.rng.integers(-2, 3, shape)).astype(dtype)
    if dtype.kind == "f":
        spread = draw_floats(d, shape, dtype, d.choice((4, 1e10, 2e19)))
    else:
        spread = (d.rng.integers(-(2**63), 2**63, shape) >> d.choice((0, 40, 57))).astype(dtype)
    return np.where(d.rng.random(shape) < 0.5, near, spread)


def draw_unary(d: Draw, values: Array, dtype: Any) -> tuple[Array, Array]:
    """`values` and an output for them, which may be the same array."""
    a = d.place(values, 1)
    return a, a if a.dtype == dtype and d.flag() else d.array(a.shape, dtype, 1)


def draw_binary(
    d: Draw, shape: Shape, values: Callable[[Shape], Array], dense: int | None = 1
) -> tuple[Array, Array, Array]:
    """a, b and out, where a or b may be broadcast and out may be one of them."""
    partial_shape = tuple(d.choice((n, n, 1)) for n in shape)
    whole, part = d.place(values(shape), dense), d.place(values(partial_shape), dense)
    out = whole if d.integer(0, 3) == 3 else d.array(shape, whole.dtype, dense)
    return (part, whole, out) if d.flag() else (whole, part, out)
