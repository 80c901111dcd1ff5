"""Writes a routed product down as one step for runtime/drivers/product.c."""

from math import prod
from typing import Any

from ..._native import ffi, lib
from ...core import cpu
from ...core.arrays import INT32
from ...core.program import Builder, Step, Work
from ...core.views import View, ceil_div, held
from ...quant import stored_clamp
from . import tiles
from .blocking import Blocks, for_caches, for_threads
from .factors import padded_depth
from .finish import along, plan_finish
from .flows import CYCLES_PER_NANOSECOND
from .operands import batch_loops
from .route import Route
from .staging import NO_STAGING, Fields, Stager, line_stride

Phases = tuple[str, str, str, str]  # the names of staging A, staging B, multiplying and writing C
ONE_SEGMENT = ffi.new("ptrdiff_t[]", [0])


def _args(b: Builder, r: Route) -> Fields:
    e, image = r.epilogue, r.a.image
    args: Fields = {"m": r.m, "n": r.n, "k": r.k, "segments": r.segments, "a_width": 2**62}
    args["a_offsets"] = b.new("ptrdiff_t[]", image.offsets) if image else ONE_SEGMENT
    if r.steps_a:
        args["a_step"] = r.a.view.strides[-1]
    if image and image.jump:
        args |= {"a_width": image.width, "a_jump": image.jump}
    if e.inline and e.out_quant:
        args["low"], args["high"] = stored_clamp(e.clamp, r.c.dtype)
        args["zero"] = e.out_quant.zero_point
    elif e.hard_swish:
        args["activation"] = lib.UK_HARD_SWISH
    elif e.clamp and r.sums != INT32:
        args |= {"activation": lib.UK_CLAMP, "low": e.clamp[0], "high": e.clamp[1]}
    return args


def _parts(stager: Stager, r: Route, blocks: Blocks) -> list[Fields]:
    w, k = r.w, min(blocks.k, r.k)
    column, depth = w.view.strides[-2:]
    step_type = r.sums if r.sums == INT32 else r.b_type  # what a column holds for one step of K
    sums = stager.take(4 * (blocks.n + 64)) if r.corrections.sums_b and not w.sums else -1
    parts, first = [], 0
    for kernel, end in r.parts:
        count, step = min(end - first, blocks.n), kernel.columns * step_type.itemsize
        # As it stands, this reads a row-major B where it lies.
        part: Fields = {
            "kernel": kernel.function, "end": end, "b": NO_STAGING, "b_flip": 0x80 - w.to_signed,
            "b_depth": depth, "b_stride": depth, "b_panel": step,
        }  # fmt: skip
        if not k:
            pass
        elif w.panels:
            part |= {"b_stride": step, "b_panel": kernel.columns * column, "b_padded": True}
            part["b_depth"] = kernel.columns * w.view.dtype.itemsize
        elif kernel.family == "dot":
            part["b"] = stager.rows(w, count, k, step_type, 0, False, sums)
            written = [move["stride"] for move in part["b"]["moves"] if move["scratch"] >= 0]
            far = w.view.nbytes > cpu.caches().l3 // 8 and not written
            part["b_stride"] = written[-1] if written else column
            part["b_panel"] = stager.b.choose.pick(r.key, "spreads", int(far), (0, 1))
        elif kernel.family == "stream":
            part["b"] = stager.column_sums(w, sums) if sums >= 0 else NO_STAGING
        elif r.stages_b or not tiles.reads_exactly(kernel, end - first):
            part["b"], part["b_panel"] = stager.panels(w, count, k, step_type, kernel.columns, sums)
            part |= {"b_stride": step, "b_padded": True}
        parts.append(part)
        first = end
    return parts


def _stage_a(stager: Stager, r: Route, blocks: Blocks) -> Fields:
    if not (r.stages_a and r.k):
        return NO_STAGING
    fix, zeros = r.corrections, r.parts[0].kernel.family == "stream"
    sums = stager.take(4 * (blocks.m + 8)) if fix.sums_a and not r.a.sums else -1
    return stager.rows(
        r.a, blocks.strip, min(blocks.k, r.k), r.sums, fix.a_flip, r.pads_a, sums, zeros
    )


def _stage_c(stager: Stager, r: Route, blocks: Blocks) -> Fields:
    if not r.stages_c:
        return {}
    columns = min(blocks.n, r.n)
    stride = line_stride(columns * r.sums.itemsize)
    keeps_all = blocks.k < r.k or blocks.segments < r.segments
    return {
        "tile": stager.take(stride * (blocks.m if keeps_all else blocks.strip)),
        "tile_stride": stride,
        "tile_row": stride * keeps_all,
        "c": stager.result(blocks.strip, columns, r.c.dtype if r.sums == INT32 else r.sums, r.c),
    }


def _integer_fields(stager: Stager, r: Route, blocks: Blocks) -> tuple[Fields, list[View | None]]:
    """What only an 8-bit product has, and the driver's operands from UK_A_SUMS on."""
    b, fix, fields = stager.b, r.corrections, Fields()
    views = [
        along(r.a.sums if fix.sums_a else None, True),
        along(r.w.sums if fix.sums_b else None, False),
    ]
    if fix.term_factor:
        fields |= {"term_factor": fix.term_factor, "terms": stager.take(4 * blocks.n)}
    if fix.finishes:
        kernel, fields["finish_args"], more = plan_finish(b, r.a, r.w, r.c.dtype, r.epilogue, fix)
        fields["finish"] = kernel.function
        stager.kernels.append(kernel)
        views += more
    if table := r.epilogue.table:
        stager.kernels.append(table.kernel(b, r.c.nbytes))
        fields["table"] = stager.kernels[-1].function, table.params
    return fields, views


def _operands(b: Builder, views: list[View | None], c: View) -> Fields:
    loops, offsets = batch_loops(views, c)
    table: list[Any] = []
    for index, (view, offset) in enumerate(zip(views, offsets, strict=True)):
        first, second = view.strides[-2:] if view else (0, 0)
        sides = {lib.UK_A: (first, 0, second), lib.UK_B: (0, first, second)}
        table.append(((view.slot if view else 0, offset), *sides.get(index, (first, second))))
    batches = b.new("uk_batch[]", [(loop[0], loop[1:]) for loop in loops]) if loops else ffi.NULL
    return {"operands": table, "operand_count": len(table), "batches": batches}


def _work(r: Route) -> Work:
    left = held(r.a.view).nbytes
    if r.a.image:  # its rows are windows, which overlap
        low, high = r.a.view.extent()
        left = min(left, high - low)
    read = left + r.segments * held(r.w.view).nbytes
    arithmetic = "u8s8" if r.sums == INT32 else f"f{8 * r.sums.itemsize}"
    return Work(read + r.c.nbytes, prod(r.c.shape) * r.k * r.segments, arithmetic, read=read)


def add_job(b: Builder, r: Route, cycles: float, phases: Phases) -> None:
    """`cycles` estimates one matrix and one segment."""
    batch, e, stager = prod(r.c.shape[:-2]), r.epilogue, Stager(b)
    nanoseconds = batch * r.segments * cycles / CYCLES_PER_NANOSECOND
    threads = b.threads_for(f"product/{r.parts[0].kernel.type}", nanoseconds)
    blocks = for_threads(r, for_caches(b.choose, r), threads)
    down, across = ceil_div(r.m, blocks.m), ceil_div(r.n, blocks.n)
    fields: Fields = {
        "args": _args(b, r), "sum_size": r.sums.itemsize,
        "m_block": blocks.m, "m_blocks": down, "strip": blocks.strip,
        "n_block": blocks.n, "n_blocks": across,
        "k_block": blocks.k, "k_padded": padded_depth(r.k, r.b_type),
        "segment_block": blocks.segments, "first_segment": r.a.image.skipped if r.a.image else 0,
        "parts": _parts(stager, r, blocks), "part_count": len(r.parts),
        "a": _stage_a(stager, r, blocks), **_stage_c(stager, r, blocks),
    }  # fmt: skip
    views = [r.a.view, r.w.view, r.c, e.start, e.bias, e.ratios if e.inline else None]
    if r.sums == INT32:
        more_fields, more_views = _integer_fields(stager, r, blocks)
        fields, views = fields | more_fields, views + more_views
    job = b.new("uk_product_job *", fields | _operands(b, views, r.c))
    b.need_scratch(stager.size)
    used = [*(part.kernel for part in r.parts), *stager.kernels]
    b.add(Step("product", "product", job, batch * down * across, threads, used, _work(r), phases))
