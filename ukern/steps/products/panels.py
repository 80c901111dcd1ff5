"""Packs a operand ahead of time, in the layout that templates/gemm.c.j2 reads, and unpacks it."""

from collections.abc import Iterator

from ...core.builder import Builder
from ...core.views import View
from ..relayout import relayout
from .operands import Operand, Panels


def packed_columns(n: int, panels: Panels) -> int:
    """With those that fill the last panel."""
    return n - n % panels.width + sum(panels.tails)


def _pieces(plain: View, packed: View, panels: Panels) -> Iterator[tuple[View, View]]:
    """Equally shaped views of the same values. Both operands are (batch..., N, K)."""
    *batch, n, k = plain.shape
    size, column, group = plain.dtype.itemsize, packed.strides[-2], panels.group
    across, along = plain.strides[-2:]
    runs, first = [(0, n // panels.width, panels.width, panels.width)], n - n % panels.width
    for width in panels.tails:
        runs.append((first, 1, min(width, n - first), width))
        first += width
    for first, count, columns, width in runs:
        for start, steps, values in ((0, k // group, group), (k // group, 1, k % group)):
            shape, step = (*batch, count, steps, columns, values), width * group * size
            yield (
                plain.as_strided(
                    shape, (*plain.strides[:-2], width * across, group * along, across, along),
                    first * across + start * group * along,
                ),
                packed.as_strided(
                    shape, (*packed.strides[:-2], width * column, step, group * size, size),
                    first * column + start * step,
                ),
            )  # fmt: skip


def pack(b: Builder, plain: View, packed: Operand) -> None:
    """Leaves the padding as it finds it."""
    assert packed.panels
    for source, target in _pieces(plain, packed.view, packed.panels):
        relayout(b, source, target)


def unpack(b: Builder, packed: Operand, plain: View) -> None:
    assert packed.panels
    for target, source in _pieces(plain, packed.view, packed.panels):
        relayout(b, source, target)
