"""Decides how each operand of a product reaches the kernel: where it lies, or through scratch."""

from typing import NamedTuple

from ...core.builder import Builder
from ...core.formats import Format
from ...core.views import View
from ..epilogue import Epilogue
from . import algorithms, tiles
from .finish import Corrections, corrections
from .operands import Operand, format_of, is_column_major
from .tiles import Part


class GemmPlan(NamedTuple):
    """A product with all but its blocks decided. `a` and `w` are the kernel's A and B."""

    key: str
    a: Operand
    w: Operand
    c: View
    epilogue: Epilogue
    parts: list[Part]
    corrections: Corrections
    format: Format
    pads_a: bool  # A's rows end within a group of K, which the kernel reads whole
    steps_a: bool  # a column-major A is read where it lies
    stages_a: bool
    centres_a: bool  # all that A needs is to become int8, which the driver does even to an image
    stages_b: bool
    stages_c: bool
    streams: bool  # few rows pass once over a row-major B

    @property
    def m(self) -> int:
        return self.a.length

    @property
    def n(self) -> int:
        return self.w.length

    @property
    def k(self) -> int:
        """Of one segment."""
        return self.a.view.shape[-1]

    @property
    def sum_size(self) -> int:
        return self.format.accumulator.itemsize

    @property
    def segments(self) -> int:
        return len(self.a.image.offsets) if self.a.image else 1


def _b_staging(
    b: Builder, key: str, family: str, m: int, w: Operand, format: Format, wants_sums: bool
) -> tuple[bool, bool]:
    """Whether B is staged, and whether it is streamed."""
    converts = not format.is_integer and w.view.dtype != format.right
    if w.panels or family == "axpy":
        return False, False
    if family == "stream":
        return wants_sums, True
    if family == "dot":
        return converts or wants_sums or not w.runs_along_k, False
    large = w.matrix_bytes > b.target.caches.l1
    stages = format.group > 1 or converts or not w.runs_across_k or bool(b.choose.forces("pack"))
    if large and not stages:
        stages = b.choose.pick(key, "packs", int(algorithms.packs(b.target, m, w)), (0, 1)) == 1
    return stages, large and w.runs_across_k and m <= b.target.costs.streamed_rows


def gemm_plan(
    b: Builder, key: str, family: str, a: Operand, w: Operand, c: View, e: Epilogue
) -> GemmPlan:
    format = format_of(a, w)
    parts = tiles.parts(b.choose, key, family, format, a, w)
    fix, pads_a, steps_a, centres_a = Corrections(), False, False, False
    if format.is_integer:
        fix, e = corrections(b, parts[0].kernel, a, w, c.dtype, e)
        reads_past = family == "stream" or (family == "gemm" and not a.padded)
        pads_a = reads_past and a.view.shape[-1] % format.group != 0
        alters_a = pads_a or (fix.sums_a and not a.sums)
        lowers = family == "gemm" and bool(fix.a_flip and a.to_signed)
        centres_a = lowers and a.runs_along_k and not alters_a
        alters_a = alters_a or (fix.a_flip != 0 and not centres_a)
    else:
        alters_a = a.view.dtype != format.left
        can_step = format.group == 1 and all(p.kernel.family == "gemm" for p in parts)
        if can_step and not (alters_a or a.runs_along_k):
            steps_a = algorithms.reads_across(b.target, a, w.length)
    stages_a = alters_a or not (a.runs_along_k or steps_a)
    stages_b, streams = _b_staging(b, key, family, a.length, w, format, fix.sums_b and not w.sums)
    converts = c.dtype != format.accumulator and not e.requantisation.inline
    stages_c = is_column_major(c) or fix.finishes or converts
    return GemmPlan(
        key, a, w, c, e, parts, fix, format,
        pads_a, steps_a, stages_a, centres_a, stages_b, stages_c, streams,
    )  # fmt: skip
