"""Picks the kernels of a product, and the columns that each one takes."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ...core import cpu, kernels
from ...core.choices import Chooser
from ...core.kernels import Kernel
from .factors import Factor, Panels

DOT_EDGE_DEPTH = 48  # from this K on, folding a dot product costs less than a mostly empty vector
DOT_EDGE_ROWS = 24
HALF_EDGE_DEPTH = (
    16  # below this K, one more pass over the rows costs more than a half vector saves
)


class Part(NamedTuple):
    kernel: Kernel
    end: int  # the column after its last


@cache
def _siblings(kernel: Kernel) -> tuple[Kernel, ...]:
    """The tallest tile of each width in a kernel's ISA, narrowest first."""
    same = [k for k in kernels.usable("gemm", kernel.type) if k.isa == kernel.isa]
    widths = {k.columns: k for k in sorted(same, key=lambda k: (k.columns, k.rows))}
    return tuple(widths.values())


def narrowest(kernel: Kernel, columns: int) -> Kernel:
    return next(k for k in _siblings(kernel) if k.columns >= columns)


@cache
def _largest(type: str) -> Kernel:
    return max(kernels.best("gemm", type), key=lambda k: (k.rows * k.columns, k.columns))


def default_gemm(type: str, n: int) -> Kernel:
    """The largest tile, unless a narrower one leaves no last panel of a single vector."""
    widest = _largest(type)
    if n <= widest.columns:
        return narrowest(widest, n)
    lanes = _siblings(widest)[0].columns
    if n < 8 * widest.columns and 0 < n % widest.columns <= lanes < widest.columns:
        other = narrowest(widest, widest.columns - lanes)
        if other.columns > lanes and not 0 < n % other.columns <= lanes:
            return other
    return widest


def unpacked_rows(b: Factor) -> int:
    """Up to this many rows of A, a row-major B in the caches is read where it lies."""
    if _largest("f32").columns >= 64:
        return 128
    # A narrow panel's rows are a line or two, so it loses much where they straddle one more.
    return 48 if b.view.strides[-1] % 64 == 0 else 16


def _default_for_plain(type: str, m: int, n: int, in_place: bool) -> Kernel:
    """Few rows want the widest tile, and a B that is read where it lies wants whole cache lines."""
    default = default_gemm(type, n)
    widest = _siblings(default)[-1]
    if m <= widest.rows and n >= 8 * widest.columns:
        return widest
    if (
        in_place
        and n > default.columns == _largest(type).columns
        and default.columns.bit_count() > 1
    ):
        return narrowest(default, 1 << default.columns.bit_length() - 1)
    return default


def default_dot(type: str, m: int, n: int) -> Kernel:
    best = kernels.best("dot", type)
    if n < 3:
        return min(best, key=lambda k: k.columns)
    fitting = [k for k in best if k.columns > 1 and (k.columns <= 4 or n > 4)]
    return min(fitting, key=lambda k: (-(-m // k.rows), -k.columns, k.rows))


def dot_edge(m: int, n: int, k: int, lanes: int) -> int:
    """How many of a float product's last columns go to a dot-product kernel."""
    worth = m >= DOT_EDGE_ROWS and k >= DOT_EDGE_DEPTH and n > lanes >= 4 * (n % lanes)
    return n % lanes if worth else 0


def _half_edge(choose: Chooser, type: str, n: int, k: int) -> tuple[int, int]:
    """The last columns, if they are for a vector of half the width, and that width."""
    half = _siblings(_largest(type))[0].columns // 2
    if type == "u8s8" or not cpu.isas()[_largest(type).isa].masks or not 0 < n % (2 * half) <= half:
        return 0, half
    if k < (HALF_EDGE_DEPTH if n % half == 0 or n < half else 4 * HALF_EDGE_DEPTH):
        return 0, half
    worth = choose.pick("product", "half_vectors", int(cpu.splits_vectors()), (0, 1))
    return worth * (n % (2 * half)), half


def panels_for(choose: Chooser, key: str, type: str, n: int, k: int) -> Panels:
    """The layout in which to pack a factor of `n` columns."""
    few, half = _half_edge(choose, type, n, k)
    default = default_gemm(type, n - few)
    widths = [k.columns for k in _siblings(default)]
    width = choose.pick(key, "panel_columns", default.columns, widths)
    rest = (n - few) % width
    return Panels(width, (narrowest(default, rest).columns,) * (rest > 0) + (half,) * (few > 0))


@cache
def _of_width(type: str, width: int) -> tuple[Kernel, ...]:
    """Best first. They all treat the unsigned factor alike, since a packed bias may rely on that."""
    strategy = kernels.best("gemm", type)[0].strategy
    found = [k for k in kernels.usable("gemm", type, strategy) if k.columns == width]
    return tuple(sorted(found, key=lambda k: (k.isa != found[0].isa, -k.rows)))


def parts(choose: Chooser, key: str, family: str, type: str, a: Factor, b: Factor) -> list[Part]:
    """Whole panels first. A narrower tile takes what is left, or a dot product the last few columns."""
    m, n, k = a.length, b.length, a.view.shape[-1]
    if family == "dot":
        return [Part(choose.kernel(key, default_dot(type, m, n), kernels.usable("dot", type)), n)]
    if family == "stream":
        default = kernels.best(family, type)[-1]
        return [Part(choose.kernel(key, default, kernels.usable(family, type)), n)]
    if b.panels:
        options = _of_width(type, b.panels.width)
        kernel = choose.kernel(f"{key}/panels_of_{b.panels.width}", options[0], options)
        ends = accumulate(b.panels.tails, initial=n - n % kernel.columns)
        tails = (kernel if w == kernel.columns else _of_width(type, w)[0] for w in b.panels.tails)
        found = [Part(k, min(end, n)) for k, end in zip((kernel, *tails), ends, strict=True)]
    elif choose.forces("gemm") in kernels.usable("gemm", type) and choose.forced:
        found = [Part(choose.forced, n - n % choose.forced.columns), Part(choose.forced, n)]
    else:
        few = 0 if type == "u8s8" else dot_edge(m, n, k, _siblings(_largest(type))[0].columns)
        last = [Part(default_dot(type, m, few), n)] if few else []
        if not few and len(set(edge := _half_edge(choose, type, n, k))) == 1:
            few, last = edge[0], [Part(_of_width(type, edge[0])[0], n)]
        default = _default_for_plain(type, m, n - few, b.runs_across_k and m <= unpacked_rows(b))
        kernel = choose.kernel(key, default, kernels.usable("gemm", type))
        rest = (n - few) % kernel.columns
        found = [Part(kernel, n - few - rest), Part(narrowest(kernel, rest), n - few), *last]
    starts = (0, *(part.end for part in found))
    return [part for start, part in zip(starts, found, strict=False) if part.end > start]


def reads_exactly(kernel: Kernel, columns: int) -> bool:
    """Whether a float kernel can take this many columns of a row-major B without reading past them."""
    isa, spare = cpu.isas()[kernel.isa], -columns % kernel.columns
    return not spare or (isa.masks and spare < _siblings(kernel)[0].columns)
