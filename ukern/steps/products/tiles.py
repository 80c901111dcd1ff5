"""Picks the kernels of a product, and the columns that each one takes."""

from functools import cache
from typing import NamedTuple

from ...core import kernels
from ...core.choices import Chooser
from ...core.kernels import Kernel
from .factors import Factor, Panels

DOT_EDGE_DEPTH = 48  # from this K on, folding a dot product costs less than a mostly empty vector
DOT_EDGE_ROWS = 24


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


def panels_for(choose: Chooser, key: str, type: str, n: int) -> Panels:
    """The layout in which to pack a factor of `n` columns."""
    default = default_gemm(type, n)
    widths = [k.columns for k in _siblings(default)]
    width = choose.pick(key, "panel_columns", default.columns, widths)
    return Panels(width, narrowest(default, n % width or width).columns)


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
    few = 0
    if b.panels:
        options = _of_width(type, b.panels.width)
        kernel = choose.kernel(f"{key}/panels_of_{b.panels.width}", options[0], options)
        edge = _of_width(type, b.panels.last)[0]
    else:
        if type != "u8s8":
            few = dot_edge(m, n, k, _siblings(_largest(type))[0].columns)
        kernel = choose.kernel(key, default_gemm(type, n - few), kernels.usable("gemm", type))
        edge = narrowest(kernel, (n - few) % kernel.columns)
    if kernel is choose.forced and (not b.panels or b.panels.width == b.panels.last):
        edge, few = kernel, 0
    whole = (n - few) // kernel.columns * kernel.columns
    found = [Part(kernel, whole)] if whole else []
    if whole < n - few:
        found.append(Part(edge, n - few))
    if few:
        found.append(Part(default_dot(type, m, few), n))
    return found
