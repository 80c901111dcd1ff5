"""Picks a product's algorithm: the family of its kernel, and which operand that takes as B."""

from itertools import product, starmap
from typing import NamedTuple

from ...core.arrays import FLOAT32
from ...core.bfloat16 import BFLOAT16
from ...core.choices import Chooser
from ...core.formats import Format, rounded_format
from ...core.sizes import cheapest, larger, smaller, typical
from ...core.target import Target
from ...core.views import View, ceil_div, round_up
from .finish import unsigned_shift
from .operands import Operand, format_of, is_column_major
from .tiles import dot_edge, has_narrow_panels, unpacked_rows


class Algorithm(NamedTuple):
    family: str  # "gemm", "dot", "stream" or "axpy"
    swapped: bool  # it computes the transposed result

    @property
    def name(self) -> str:
        return self.family + "_swapped" * self.swapped


ALGORITHMS = {
    a.name: a for a in starmap(Algorithm, product(("gemm", "dot", "stream", "axpy"), (False, True)))
}


def packs(target: Target, m: int, b: Operand) -> bool:
    """Whether a row-major float B is worth packing."""
    size, (l1, _, l3) = b.matrix_bytes, target.caches
    return size > l1 and m > (
        unpacked_rows(target, b) if size <= l3 // 8 else target.costs.streamed_rows
    )


def reads_across(target: Target, a: Operand, n: int) -> bool:
    """Whether a column-major float A is read where it lies. That takes a new line at each step of K."""
    matrix, (l1, l2, _) = a.matrix_bytes, target.caches
    near = a.view.nbytes <= l2 // 2 and (matrix <= l1 or n <= target.costs.column_major_columns)
    return (near or matrix <= l1 // 4) and a.view.strides[-1] != 0


class _Estimate:
    """Roughly the cycles of one product, by each family."""

    def __init__(self, target: Target, a: Operand, b: Operand, c: View) -> None:
        self.target, self.costs, self.vector = target, target.costs, target.vector_bytes
        self.a, self.b, self.c = a, b, c
        self.format: Format = format_of(a, b)
        self.sizes = a.length, b.length, a.view.shape[-1]
        # Only a B in pairs can have fewer steps than a float32 A has multiply-adds.
        self.steps = (
            self.sizes[2] if self.format.left == FLOAT32 else self.format.steps(self.sizes[2])
        )
        self.lanes = max(1, self.vector // self.format.accumulator.itemsize)

    def _transposing(self, rows: int, columns: int, size: int) -> float:
        side = max(1, self.vector // 4)
        vectors = round_up(rows, side) * round_up(columns, side) * max(size, 2) / self.vector
        return self.costs.transpose_start_cycles + self.costs.transpose_vector_cycles * vectors

    def _passing(self, rows: int, columns: int, size: int) -> float:
        vectors = rows * ceil_div(columns * size, self.vector)
        return self.costs.pass_start_cycles + self.costs.pass_vector_cycles * vectors

    def gemm(self) -> float:
        (m, n, k), a, b, lanes = self.sizes, self.a, self.b, self.lanes
        integer, group = self.format.is_integer, self.format.group
        size = BFLOAT16.itemsize if b.rounded else b.view.dtype.itemsize
        few = 0 if group > 1 or b.panels else dot_edge(self.target, m, n, k, lanes)
        vectors = ceil_div(n - few, lanes) + 2 * few / lanes
        total = (self.steps + 2) * larger(m * vectors * (1.1 if vectors == 1 else 1), vectors + 3)
        for side in a, b:
            far = side.matrix_bytes > self.target.caches.l3 // 4
            if far and side.runs_along_k and not side.panels:
                total += side.matrix_bytes / self.costs.memory_bytes_per_cycle
        shift = unsigned_shift(self.target.best("gemm", self.format.name)[0]) if integer else 0
        if integer and (a.to_signed != shift or k % self.format.group):
            total += self._passing(m, k, 1)
        if b.panels:
            return total
        if not b.runs_across_k:
            total += self._transposing(n, self.steps, size * group)
            return total + (2 if integer else k % group) * self._passing(n, k, 1)
        passes = 2 if group > 1 else packs(self.target, m, b)
        return total + passes * self._passing(k, n, size)

    def dot(self) -> float:
        (m, n, k), b = self.sizes, self.b
        outputs = m * round_up(n, 4) if n > 1 else 1.5 * m
        total = outputs * (ceil_div(self.steps, self.lanes) * (1 + 0.5 / smaller(m, 4)) + 3)
        if self.steps < self.lanes and "masks" not in self.target.isas[-1].capabilities:
            total += (outputs / 2 + m + n) * self.costs.partial_load_cycles
        total += self._passing(m, k, 1) if self.a.to_signed else 0
        return total + (0 if b.runs_along_k else self._transposing(k, n, b.view.dtype.itemsize))

    def stream(self) -> float:
        (m, n, k), a = self.sizes, self.a
        tiles = ceil_div(m, self.target.best("stream", self.format.name)[-1].rows)
        each_step = 4 * m + 4 * tiles + 10 * a.has_zero_point(0)
        total = ceil_div(n, 4 * self.lanes) * (self.steps * each_step + 30 * m)
        return total + (self._passing(m, k, 1) if a.to_signed or k % self.format.group else 0)

    def axpy(self) -> float:
        """As gemm, but long rows of B come faster than panels do. A ragged end needs no staging."""
        m, n, _ = self.sizes
        whole, ragged = (vectors * self.lanes for vectors in self.costs.axpy_vectors)
        if has_narrow_panels(self.target):
            gains = n >= whole or (n >= ragged and n % self.lanes != 0)
        else:
            gains = n >= 2 * whole * m * m
        return self.gemm() * (0.9 if gains else 1.1)

    def serves(self, family: str, forced: bool) -> bool:
        """The kernels that read a row-major B where it lies take no other."""
        if family in ("gemm", "dot"):
            return family == "gemm" or not self.a.guarded  # only that has an exact twin
        if not (self.b.runs_across_k and self.target.usable(family, self.format.name)):
            return False
        far = self.b.matrix_bytes > 2 * self.target.caches.l2
        rows = self.costs.far_axpy_rows if far else 1
        plain = not self.a.image and self.b.view.dtype == self.format.right
        return family == "stream" or (plain and (forced or self.sizes[0] <= rows))

    def cycles(self, family: str) -> float:
        """The kernel's, and those of bringing the operands into its form."""
        (m, n, k), a, c, format = self.sizes, self.a, self.c, self.format
        total: float = getattr(self, family)()
        widens = not format.is_integer and a.view.dtype != format.left
        strided = family == "gemm" and format.group == 1 and not widens
        if not (a.runs_along_k or (strided and reads_across(self.target, a, n))):
            total += self._transposing(k, m, a.view.dtype.itemsize)
        if widens:
            total += self._passing(m, k, format.left.itemsize)
        if a.guarded:  # the driver scans what is not packed, 16 bytes at a time
            scanned = m * k + (0 if self.b.panels else n * k)
            total += 2 * self.costs.pass_start_cycles + self.costs.scan_value_cycles * scanned
        if not format.is_integer and self.b.view.dtype != format.right:
            total += self._passing(n, k, format.right.itemsize)
        if format.is_integer or c.dtype.itemsize < format.accumulator.itemsize:
            total += self.costs.finish_vector_cycles * m * ceil_div(n, 4 * self.lanes)
        return total + (self._transposing(m, n, c.dtype.itemsize) if is_column_major(c) else 0)


def _costs(choose: Chooser, left: Operand, right: Operand, out: View) -> dict[str, float]:
    """The algorithms that can serve, by name, with their cycles."""
    target = choose.target
    if right.panels:
        return {"gemm": _Estimate(target, left, right, out).cycles("gemm")}
    swapped = _Estimate(target, right, left, out.mT)
    if left.panels:
        return {"gemm_swapped": swapped.cycles("gemm")}
    sides = _Estimate(target, left, right, out), swapped
    return {
        name: sides[a.swapped].cycles(a.family)
        for name, a in ALGORITHMS.items()
        if sides[a.swapped].serves(a.family, bool(choose.forces(a.family)))
    }


def in_pairs_if_faster(
    choose: Chooser, left: Operand, right: Operand, out: View, may_round: bool
) -> tuple[Operand, Operand]:
    """The operands, marked if the kernel is to take both as bfloat16. Without leave they must be that."""
    sides, forced = (left, right), choose.forced
    types = (FLOAT32, BFLOAT16) if may_round else (BFLOAT16,)
    if not choose.target.has_pairs or any(o.view.dtype not in types for o in sides):
        return sides
    if any(o.panels and o.panels.group == 1 for o in sides) or (right.has_tiny and not may_round):
        return sides
    a, b = (o._replace(rounded=True, guarded=not may_round) for o in sides)
    if forced and (forced.signature == "gemm" or forced.strategy in ("panels", "pairs")):
        paired = forced.type == rounded_format().name or forced.strategy == "pairs"
        return (a, b) if paired else sides
    if not choose.target.gains_by_bfloat16:
        return sides
    if right.panels:  # whatever the sizes, since a chain's tiles follow the threads
        return a, b
    return min(sides, (a, b), key=lambda both: min(_costs(choose, both[0], both[1], out).values()))


def chosen(
    choose: Chooser, key: str, left: Operand, right: Operand, out: View
) -> tuple[Algorithm, float]:
    """The cheapest one, or the one that a forced kernel belongs to, and its cycles."""
    costs, forced = _costs(choose, left, right, out), choose.forced
    name = forced and (
        "gemm" if forced.strategy in ("panels", "groups", "pairs") else forced.family
    )
    if not name or name not in costs:
        name = cheapest(costs)
        # Only a tuning file takes another.
        rough = costs if choose.settings else {o: typical(cost) for o, cost in costs.items()}
        near = [other for other, cost in rough.items() if cost < 2 * rough[name]]
        name = choose.pick(key, "flow", name, near) if len(near) > 1 else name
    return ALGORITHMS[name], costs[name]
