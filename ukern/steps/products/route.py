"""Decides how each operand of a product reaches the kernel: where it lies, or through scratch."""

from typing import NamedTuple

from ...core import cpu
from ...core.arrays import FLOAT16, INT8, INT32
from ...core.program import Builder
from ...core.views import DType, View
from . import flows, tiles
from .factors import Epilogue, Factor, is_turned, kernel_type, sum_type
from .finish import Corrections, corrections
from .tiles import Part

# By the kernel's type, where B's is not that of the sums.
B_TYPES: dict[str, DType] = {"f16": FLOAT16, "u8s8": INT8}


class Route(NamedTuple):
    """A product with all but its blocks decided. `a` and `w` are the kernel's A and B."""

    key: str
    a: Factor
    w: Factor
    c: View
    epilogue: Epilogue
    parts: list[Part]
    corrections: Corrections
    sums: DType
    b_type: DType  # as the kernel reads it
    pads_a: bool  # A's rows end within a group of four, which the kernel reads whole
    steps_a: bool  # a column-major A is read where it lies
    stages_a: bool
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
    def segments(self) -> int:
        return len(self.a.image.offsets) if self.a.image else 1


def _b_route(
    b: Builder, key: str, family: str, m: int, w: Factor, b_type: DType, wants_sums: bool
) -> tuple[bool, bool]:
    """Whether B is staged, and whether it is streamed."""
    converts = b_type.kind == "f" and w.view.dtype != b_type
    if w.panels:
        return False, False
    if family == "stream":
        return wants_sums, True
    if family == "dot":
        return converts or wants_sums or not w.runs_along_k, False
    large = w.matrix_bytes > cpu.caches().l1
    stages = b_type == INT8 or converts or not w.runs_across_k or bool(b.choose.forces("pack"))
    if large and not stages:
        stages = b.choose.pick(key, "packs", int(flows.packs(m, w)), (0, 1)) == 1
    return stages, large and w.runs_across_k and m <= flows.STREAMED_ROWS


def route(b: Builder, key: str, family: str, a: Factor, w: Factor, c: View, e: Epilogue) -> Route:
    sums = sum_type(a.view.dtype, w.view.dtype)
    type = kernel_type(sums, w.view.dtype)
    parts, b_type = tiles.parts(b.choose, key, family, type, a, w), B_TYPES.get(type, sums)
    fix, pads_a, steps_a = Corrections(), False, False
    if sums == INT32:
        fix, e = corrections(b, parts[0].kernel, a, w, c.dtype, e)
        reads_past = family == "stream" or (family == "gemm" and not a.padded)
        pads_a = reads_past and a.view.shape[-1] % 4 != 0
        alters_a = pads_a or fix.a_flip != 0 or (fix.sums_a and not a.sums)
    else:
        alters_a = a.view.dtype != sums
        if not (alters_a or a.runs_along_k) and all(p.kernel.family == "gemm" for p in parts):
            steps_a = flows.reads_across(a, w.length)
    stages_a = alters_a or not (a.runs_along_k or steps_a)
    stages_b, streams = _b_route(b, key, family, a.length, w, b_type, fix.sums_b and not w.sums)
    stages_c = is_turned(c) or fix.finishes or (c.dtype != sums and not e.inline)
    return Route(
        key, a, w, c, e, parts, fix, sums, b_type, pads_a, steps_a, stages_a, stages_b, stages_c, streams
    )  # fmt: skip
