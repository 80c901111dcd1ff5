"""Picks the kernels of a product, and the columns that each one takes."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ...core.choices import Chooser, size_class
from ...core.formats import Format, widening_format
from ...core.kernels import Kernel
from ...core.target import Target
from .operands import Operand, Panels


class Part(NamedTuple):
    kernel: Kernel
    end: int  # the column after its last


@cache
def _siblings(target: Target, kernel: Kernel) -> tuple[Kernel, ...]:
    """The default tile of each width in a kernel's ISA, narrowest first."""
    same = [k for k in target.usable("gemm", kernel.type) if k.isa == kernel.isa and k.default]
    return tuple(sorted({k.columns: k for k in reversed(same)}.values(), key=lambda k: k.columns))


def _narrowest(target: Target, kernel: Kernel, columns: int) -> Kernel:
    """For no more columns than `kernel` has, which may be wider than every default."""
    return next((k for k in _siblings(target, kernel) if k.columns >= columns), kernel)


def _main(target: Target, type: str) -> Kernel:
    """The first in its table, which serves wherever the shape does not call for another."""
    return target.best("gemm", type)[0]


def _lanes(target: Target, type: str) -> int:
    """The columns of the narrowest tile."""
    return _siblings(target, _main(target, type))[0].columns


def _rivals(tile: Kernel, main: Kernel) -> bool:
    """Whether it has about as many sums, and so is about as fast."""
    return 10 * tile.rows * tile.columns >= 9 * main.rows * main.columns


def _default_gemm(target: Target, type: str, n: int) -> Kernel:
    """The main tile, unless one that is a vector narrower or wider leaves no panel of a single vector."""
    main, lanes = _main(target, type), _lanes(target, type)
    if n <= main.columns:
        return _narrowest(target, main, n)
    if n < 8 * main.columns and 0 < n % main.columns <= lanes < main.columns:
        other = _narrowest(
            target, main, main.columns + (lanes if main.columns == 2 * lanes else -lanes)
        )
        if _rivals(other, main) and not 0 < n % other.columns <= lanes:
            return other
    return main


def has_narrow_panels(target: Target) -> bool:
    """Whether a step of a float panel is only a cache line or two."""
    return _main(target, "f32").columns < 64


def unpacked_rows(target: Target, b: Operand) -> int:
    """Up to this many rows of A, a row-major B in the caches is read where it lies."""
    wide, narrow, straddling = target.costs.unpacked_rows
    if not has_narrow_panels(target):
        return wide
    # A narrow panel loses much where its rows straddle one more line.
    return narrow if b.view.strides[-1] % 64 == 0 else straddling


def _default_for_plain(target: Target, type: str, m: int, n: int, streams: bool) -> Kernel:
    """Few rows want the widest tile that holds them. A B that `streams` from afar wants longer rows
    than a narrow panel's."""
    default = _default_gemm(target, type, n)
    *_, second, widest = default, *_siblings(target, default)
    if m <= widest.rows and n >= 8 * widest.columns:
        return widest
    taller = second.rows > default.rows and m <= second.rows
    wider = streams and second.columns > default.columns
    gains = (taller or wider) and _rivals(second, default) and n >= 8 * second.columns
    return second if gains else default


def _default_dot(target: Target, type: str, m: int, n: int) -> Kernel:
    best = target.best("dot", type)
    if n < 3:
        return min(best, key=lambda k: k.columns)
    fitting = [k for k in best if k.columns > 1 and (k.columns <= 4 or n > 4)]
    return min(fitting, key=lambda k: (-(-m // k.rows), -k.columns, k.rows))


def dot_edge(target: Target, m: int, n: int, k: int, lanes: int) -> int:
    """How many of a float product's last columns go to a dot-product kernel."""
    large = m >= target.costs.dot_edge_rows and k >= target.costs.dot_edge_depth
    return n % lanes if large and n > lanes >= 4 * (n % lanes) else 0


def _half_edge(choose: Chooser, format: Format, n: int, k: int) -> tuple[int, int]:
    """The last columns, if they are for a vector of half the width, and that width."""
    target = choose.target
    half, masks = (
        _lanes(target, format.name) // 2,
        "masks" in _main(target, format.name).capabilities,
    )
    if format.group > 1 or not masks or not 0 < n % (2 * half) <= half:
        return 0, half
    if k < target.costs.half_edge_depth * (1 if n % half == 0 or n < half else 4):
        return 0, half
    worth = choose.pick("product", "half_vectors", int(target.costs.splits_vectors), (0, 1))
    return worth * (n % (2 * half)), half


def panels_for(choose: Chooser, user: str, format: Format, n: int, k: int) -> Panels:
    """The layout in which to pack an operand of `n` columns, for a "product" or a "conv"."""
    target, key = choose.target, f"{user}/{format.name}/packing/{size_class(k)}x{size_class(n)}"
    few, half = _half_edge(choose, format, n, k)
    default = _default_gemm(target, format.name, n - few)
    widths = sorted({k.columns for k in target.usable("gemm", format.name) if k.isa == default.isa})
    width = choose.pick(key, "panel_columns", default.columns, widths)
    rest = (n - few) % width
    tail = next((k.columns for k in _siblings(target, default) if k.columns >= rest), width)
    return Panels(width, (tail,) * (rest > 0) + (half,) * (few > 0), format.group)


def right_panels(choose: Chooser, format: Format, n: int, k: int) -> Panels | None:
    """For the right side of a plain product. None if it is so narrow that rows serve it better."""
    target, costs = choose.target, choose.target.costs
    if target.idles_half(n * format.accumulator.itemsize) and format.steps(k) >= costs.idle_steps:
        return None
    many = n > costs.unpanelled_columns or (n > 1 and k < costs.unpanelled_depth)
    return panels_for(choose, "product", format, n, k) if many else None


@cache
def _of_width(target: Target, type: str, width: int) -> tuple[Kernel, ...]:
    """Best first. They all treat the unsigned operand alike, since a packed bias may rely on that."""
    strategy = target.best("gemm", type)[0].strategy
    found = [k for k in target.usable("gemm", type, strategy) if k.columns == width]
    return tuple(sorted(found, key=lambda k: (k.isa != found[0].isa, not k.default)))


def exact_twin(target: Target, kernel: Kernel) -> Kernel:
    """For a kernel that takes both sides in bfloat16, one that reads its panels but flushes nothing."""
    return _of_width(target, widening_format().name, kernel.columns)[0]


def panel_ends(panels: Panels, n: int) -> list[tuple[int, int]]:
    """The width of each run of panels, and the column after its last."""
    ends = accumulate(panels.tails, initial=n - n % panels.width)
    return [(w, min(end, n)) for w, end in zip((panels.width, *panels.tails), ends, strict=True)]


def _packed_parts(
    choose: Chooser, key: str, type: str, panels: Panels, n: int, tiled: bool
) -> list[Part]:
    fitting = _of_width(choose.target, type, panels.width)
    options = choose.for_tiles(fitting) if tiled else fitting
    kernel = choose.kernel(f"{key}/panels_of_{panels.width}", options[0], options)
    return [
        Part(kernel if width == panels.width else _of_width(choose.target, type, width)[0], end)
        for width, end in panel_ends(panels, n)
    ]


def _plain_parts(choose: Chooser, key: str, format: Format, a: Operand, b: Operand) -> list[Part]:
    target, type, m, n, k = choose.target, format.name, a.length, b.length, a.view.shape[-1]
    if choose.forced and choose.forced in target.usable("gemm", type):
        return [Part(choose.forced, n - n % choose.forced.columns), Part(choose.forced, n)]
    few = 0 if format.group > 1 else dot_edge(target, m, n, k, _lanes(target, type))
    last = [Part(_default_dot(target, type, m, few), n)] if few else []
    if not few and len(set(edge := _half_edge(choose, format, n, k))) == 1:
        few, last = edge[0], [Part(_of_width(target, type, edge[0])[0], n)]
    streams = format.group == 1 and b.runs_across_k and m <= target.costs.streamed_rows
    streams = streams and b.matrix_bytes > target.caches.l3 // 8
    default = _default_for_plain(target, type, m, n - few, streams)
    kernel = choose.kernel(key, default, target.usable("gemm", type))
    rest = (n - few) % kernel.columns
    return [Part(kernel, n - few - rest), Part(_narrowest(target, kernel, rest), n - few), *last]


def parts(
    choose: Chooser, key: str, family: str, format: Format, a: Operand, b: Operand
) -> list[Part]:
    """Whole panels first. A narrower tile takes what is left, or a dot product the last few columns."""
    target, type, n = choose.target, format.name, b.length
    if family != "gemm":
        dot = family == "dot"
        default = _default_dot(target, type, a.length, n) if dot else target.best(family, type)[-1]
        return [Part(choose.kernel(key, default, target.usable(family, type)), n)]
    if b.panels:
        found = _packed_parts(choose, key, type, b.panels, n, a.tiled)
    else:
        found = _plain_parts(choose, key, format, a, b)
    starts = (0, *(part.end for part in found))
    return [part for start, part in zip(starts, found, strict=False) if part.end > start]


def reads_exactly(format: Format, kernel: Kernel, columns: int) -> bool:
    """Whether a float kernel can take this many columns of a row-major B without reading past them."""
    spare, lanes = -columns % kernel.columns, kernel.vector_bytes // format.accumulator.itemsize
    return not spare or ("masks" in kernel.capabilities and spare < lanes)
