"""Picks a product's data flow: the family of its kernel, and which factor that takes as B."""

from functools import cache
from itertools import product, starmap
from typing import NamedTuple

from ...core import cpu, kernels
from ...core.arrays import FLOAT16, FLOAT64, INT32
from ...core.choices import Chooser
from ...core.views import DType, View, ceil_div, round_up
from .factors import Factor, is_turned
from .tiles import dot_edge, unpacked_rows

CYCLES_PER_NANOSECOND = 4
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
    size, (l1, _, l3) = b.matrix_bytes, cpu.caches()
    return size > l1 and m > (unpacked_rows(b) if size <= l3 // 8 else STREAMED_ROWS)


def reads_across(a: Factor, n: int) -> bool:
    """Whether a column-major float A is read where it lies. That takes a new line at each step of K."""
    matrix, (l1, l2, _) = a.matrix_bytes, cpu.caches()
    near = a.view.nbytes <= l2 // 2 and (matrix <= l1 or n <= FEW_COLUMNS)
    return (near or matrix <= l1 // 4) and a.view.strides[-1] != 0


def _transposing(rows: int, columns: int, size: int) -> float:
    side = max(1, vector_bytes() // 4)
    return 100 + 3 * round_up(rows, side) * round_up(columns, side) * max(size, 2) / vector_bytes()


def _passing(rows: int, columns: int, size: int) -> float:
    return 60 + 2 * rows * ceil_div(columns * size, vector_bytes())


def _sides(a: Factor, b: Factor, sums: DType) -> tuple[int, int, int, int, int]:
    """M, N and K, the steps of K, and the sums in a vector."""
    k, lanes = a.view.shape[-1], max(1, vector_bytes() // sums.itemsize)
    return a.length, b.length, k, ceil_div(k, 4) if sums == INT32 else k, lanes


def _gemm_cycles(a: Factor, b: Factor, sums: DType) -> float:
    (m, n, k, steps, lanes), integer, size = (
        _sides(a, b, sums),
        sums == INT32,
        b.view.dtype.itemsize,
    )
    few = 0 if integer or b.panels else dot_edge(m, n, k, lanes)
    vectors = ceil_div(n - few, lanes) + 2 * few / lanes
    total = (steps + 2) * max(m * vectors * (1.1 if vectors == 1 else 1), vectors + 3)
    for factor in a, b:  # short rows, read side by side, are slow to come from memory
        if factor.matrix_bytes > cpu.caches().l3 // 4 and factor.runs_along_k and not factor.panels:
            total += factor.matrix_bytes / 8
    if integer and (not a.to_signed or k % 4):
        total += _passing(m, k, 1)
    if b.panels:
        return total
    if not b.runs_across_k:
        return (
            total + _transposing(n, steps, 4 if integer else size) + 2 * integer * _passing(n, k, 1)
        )
    return total + (2 if integer else packs(m, b)) * _passing(k, n, size)


def _dot_cycles(a: Factor, b: Factor, sums: DType) -> float:
    m, n, k, steps, lanes = _sides(a, b, sums)
    outputs = m * round_up(n, 4) if n > 1 else 1.5 * m
    total = outputs * (ceil_div(steps, lanes) * (1 + 0.5 / min(m, 4)) + 3)
    total += _passing(m, k, 1) if a.to_signed else 0
    return total + (0 if b.runs_along_k else _transposing(k, n, b.view.dtype.itemsize))


def _stream_cycles(a: Factor, b: Factor, sums: DType) -> float:
    m, n, k, steps, lanes = _sides(a, b, sums)
    tiles = ceil_div(m, kernels.best("stream", "u8s8")[-1].rows)
    each_step = 4 * m + 4 * tiles + 10 * bool(a.signed_zeros.any())
    total = ceil_div(n, 4 * lanes) * (steps * each_step + 30 * m)
    return total + (_passing(m, k, 1) if a.to_signed or k % 4 else 0)


KERNEL_CYCLES = {"gemm": _gemm_cycles, "dot": _dot_cycles, "stream": _stream_cycles}


def cycles(family: str, a: Factor, b: Factor, c: View, sums: DType) -> float:
    """Roughly the time of one product, in vector multiply-adds."""
    (m, n, k, _, lanes), a_type = _sides(a, b, sums), a.view.dtype
    total = KERNEL_CYCLES[family](a, b, sums)
    if not (a.runs_along_k or (family == "gemm" and a_type == sums and reads_across(a, n))):
        total += _transposing(k, m, a_type.itemsize)
    if sums not in (INT32, a_type):
        total += _passing(m, k, sums.itemsize)
    if b.view.dtype != FLOAT64 == sums:
        total += _passing(n, k, 8)
    if sums == INT32 or c.dtype == FLOAT16:
        total += 16 * m * ceil_div(n, 4 * lanes)
    return total + (_transposing(m, n, c.dtype.itemsize) if is_turned(c) else 0)


def _costs(left: Factor, right: Factor, out: View, sums: DType) -> dict[str, float]:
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


def chosen(
    choose: Chooser, key: str, left: Factor, right: Factor, out: View, sums: DType
) -> tuple[Flow, float]:
    """The cheapest flow, or the one that a forced kernel belongs to, and its cycles."""
    costs, forced = _costs(left, right, out, sums), choose.forced
    name = forced and ("gemm" if forced.strategy in ("panels", "groups") else forced.family)
    if not name or name not in costs:
        name = min(costs, key=costs.__getitem__)
        near = [other for other, cost in costs.items() if cost < 2 * costs[name]]
        name = choose.pick(key, "flow", name, near) if len(near) > 1 else name
    return FLOWS[name], costs[name]
