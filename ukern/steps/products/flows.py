"""Picks a product's data flow: the family of its kernel, and which factor that takes as B."""

from functools import cache
from itertools import product, starmap
from math import prod
from typing import NamedTuple

from ...core import cpu, kernels
from ...core.arrays import FLOAT16, FLOAT64, INT32
from ...core.views import DType, View, ceil_div, round_up
from .factors import Factor
from .tiles import dot_edge, unpacked_rows

STREAMED_ROWS = 16  # up to this many rows, even a B from memory is read where it lies
FEW_COLUMNS = 64  # up to this many, each element of A is read about once


class Flow(NamedTuple):
    family: str  # "gemm", "dot" or "stream"
    swapped: bool  # it computes the transposed result

    @property
    def name(self) -> str:
        return self.family + "_swapped" * self.swapped


FLOWS = {
    flow.name: flow for flow in starmap(Flow, product(("gemm", "dot", "stream"), (False, True)))
}


@cache
def vector_bytes() -> int:
    return cpu.isas()[kernels.best("gemm", "f32")[0].isa].vector_bytes


def packs(m: int, b: Factor) -> bool:
    """Whether a row-major float B is worth packing."""
    size, (l1, _, l3) = prod(b.view.shape[-2:]) * b.view.dtype.itemsize, cpu.caches()
    return size > l1 and m > (unpacked_rows(b) if size <= l3 // 8 else STREAMED_ROWS)


def reads_across(a: Factor, n: int) -> bool:
    """Whether a column-major float A is read where it lies. That takes a new line at each step of K."""
    matrix, (l1, l2, _) = prod(a.view.shape[-2:]) * a.view.dtype.itemsize, cpu.caches()
    near = a.view.nbytes <= l2 // 2 and (matrix <= l1 or n <= FEW_COLUMNS)
    return (near or matrix <= l1 // 4) and a.view.strides[-1] != 0


def _transposing(rows: int, columns: int, size: int) -> float:
    side = max(1, vector_bytes() // 4)
    return 100 + 3 * round_up(rows, side) * round_up(columns, side) * max(size, 2) / vector_bytes()


def _passing(rows: int, columns: int, size: int) -> float:
    return 60 + 2 * rows * ceil_div(columns * size, vector_bytes())


def cycles(family: str, a: Factor, b: Factor, c: View, sums: DType) -> float:
    """Roughly the time of one product, in vector multiply-adds."""
    m, n, k = a.length, b.length, a.view.shape[-1]
    a_type, b_type, integer = a.view.dtype, b.view.dtype, sums == INT32
    lanes, steps = max(1, vector_bytes() // sums.itemsize), ceil_div(k, 4) if integer else k
    if family == "gemm":
        few = 0 if integer or b.panels else dot_edge(m, n, k, lanes)
        vectors = ceil_div(n - few, lanes) + 2 * few / lanes
        total = (steps + 2) * max(m * vectors * (1.1 if vectors == 1 else 1), vectors + 3)
        for factor in a, b:  # short rows, read side by side, are slow to come from memory
            size = factor.length * k * factor.view.dtype.itemsize
            total += (
                size
                / 8
                * (size > cpu.caches().l3 // 4 and factor.runs_along_k and not factor.panels)
            )
        if b.panels:
            pass
        elif not b.runs_across_k:
            total += _transposing(n, steps, 4 if integer else b_type.itemsize)
            total += _passing(n, k, 1) if integer else 0
        elif integer or packs(m, b):
            total += (2 if integer else 1) * _passing(k, n, b_type.itemsize)
        prepares_a = integer and (not a.to_signed or k % 4 != 0)
    elif family == "stream":
        tiles, vectors = (
            ceil_div(m, kernels.best("stream", "u8s8")[-1].rows),
            ceil_div(n, 4 * lanes),
        )
        total = vectors * (steps * (4 * m + 4 * tiles + 10 * bool(a.signed_zeros.any())) + 30 * m)
        prepares_a = a.to_signed != 0 or k % 4 != 0
    else:
        outputs = m * round_up(n, 4) if n > 1 else 1.5 * m
        total = outputs * (ceil_div(steps, lanes) * (1 + 0.5 / min(m, 4)) + 4)
        total += 0 if b.runs_along_k else _transposing(k, n, b_type.itemsize)
        prepares_a = integer and a.to_signed != 0
    in_place = family == "gemm" and a_type == sums and reads_across(a, n)
    total += 0 if a.runs_along_k or in_place else _transposing(k, m, a_type.itemsize)
    if prepares_a or (not integer and a_type != sums):
        total += _passing(m, k, 1 if integer else sums.itemsize)
    if b_type != FLOAT64 == sums:
        total += _passing(n, k, 8)
    if integer or c.dtype == FLOAT16:
        total += 16 * m * ceil_div(n, 4 * lanes)
    if n > 1 and c.strides[-1] != c.dtype.itemsize:
        total += _transposing(m, n, c.dtype.itemsize)
    return total


def ranked(left: Factor, right: Factor, out: View, sums: DType) -> dict[str, float]:
    """The flows that can serve, by name, with their cycles."""
    if left.panels or right.panels:
        swapped = not right.panels
        a, b, c = (right, left, out.mT) if swapped else (left, right, out)
        return {Flow("gemm", swapped).name: cycles("gemm", a, b, c, sums)}
    sides = (left, right, out), (right, left, out.mT)
    streams = sums == INT32 and kernels.usable("stream", "u8s8")
    return {
        name: cycles(family, *sides[swapped], sums)
        for name, (family, swapped) in FLOWS.items()
        if family != "stream" or (streams and sides[swapped][1].runs_across_k)
    }
