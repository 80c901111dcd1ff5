"""Plans reductions and running sums along any axes."""

from ..core.arrays import FLOAT32
from ..core.builder import Builder
from ..core.program import Fields
from ..core.views import View
from .lines import Axes, Layout, Lines, add_lines, dense_like, suffix_for

VECTORISED = "sum", "squares", "max", "min"


def scan(b: Builder, function: str, source: View, target: View, axis: int, **args: int) -> None:
    """Along one axis, with any strides: see templates/scan.c.j2."""
    _add_scan(b, function, Layout.of((target, source), [axis]), source, target, args)


def _add_scan(
    b: Builder, function: str, layout: Layout, source: View, target: View, args: Fields
) -> None:
    type = f"{source.dtype.kind}{8 * source.dtype.itemsize}"
    add_lines(b, Lines("scan", function, args, type), "", layout, (target, source))


def reduce(
    b: Builder, function: str, source: View, target: View, axes: Axes, divisor: int = 1
) -> None:
    """`target` has length 1 along the axes. `function` is "product", or one of VECTORISED."""
    if not source.nbytes:
        lengths = [
            int(axis != axes[0]) if axis in axes else n for axis, n in enumerate(source.shape)
        ]
        source = source.as_strided(tuple(lengths), source.strides)
    layout, args = Layout.of((target, source), axes), {"divisor": divisor}
    if len(layout.along) > 1:
        longest = max(axes, key=source.shape.__getitem__)
        part = dense_like(b, source.sliced(longest, 0, 1))
        reduce(b, function, source, part, [longest])
        reduce(b, "sum" if function == "squares" else function, part, target, axes, divisor)
        b.release(part)
        return
    vectorised = source.dtype == FLOAT32 and function in VECTORISED and not b.choose.forces("scan")
    if vectorised and (suffix := suffix_for(layout, reduces=True)) is not None:
        add_lines(b, Lines("reduce", function, args), suffix, layout, (target, source))
    else:
        _add_scan(b, function, layout, source, target, args)
