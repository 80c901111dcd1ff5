"""Writes a planned product down as one step for runtime/drivers/product.c."""

from math import prod

from ..._native import lib
from ...core.arrays import FLOAT32
from ...core.builder import Builder
from ...core.formats import format_for
from ...core.program import ENDLESS, Fields, Job, Step, Work
from ...core.sizes import smaller, typical
from ...core.target import Target
from ...core.views import View, ceil_div, held
from ..blocks import loop
from ..phases import Phases
from . import tiles
from .addressing import batch_loops
from .blocking import Blocks, blocks_for
from .finish import Parameters, along, constant_parameters, live_parameters, plan_finish
from .gemm_plan import GemmPlan
from .staging import NO_STAGING, Stager, line_stride

SIDES = {lib.UK_A: ("row", "depth"), lib.UK_B: ("column", "depth")}  # of their views' last axes


def _args(p: GemmPlan) -> Fields:
    e, image = p.epilogue, p.a.image
    args: Fields = {
        "m": p.m, "n": p.n, "k": p.k, "segments": p.segments,
        "a_width": ENDLESS, "a_offsets": image.offsets if image else (0,),
    }  # fmt: skip
    if p.w.narrow.steps:
        args["b_narrow"] = p.w.narrow.steps
    if p.steps_a:
        args["a_step"] = p.a.view.strides[-1]
    if image and image.jump:
        args |= {"a_width": image.width, "a_jump": image.jump}
    if e.requantisation.inline or not p.format.is_integer:
        args |= e.kernel_args(p.c.dtype if p.format.is_integer else p.format.accumulator)
    return args


def _is_far(target: Target, p: GemmPlan) -> bool:
    """Whether a dot product's B gains by being read as long streams."""
    (l1, l2, l3), size = target.caches, typical(p.w.view.nbytes)
    return size > l3 // 8 or (target.costs.spreads_in_l2 and typical(p.m) == 1 and l1 < size <= l2)


def _parts(stager: Stager, p: GemmPlan, blocks: Blocks) -> list[Fields]:
    w, k = p.w, smaller(blocks.kc, p.k)
    column, depth = w.view.strides[-2:]
    sums = stager.take(4 * (blocks.nc + 64)) if p.corrections.sums_b and not w.sums else -1
    parts, first = [], 0
    for kernel, end in p.parts:
        count, step = smaller(end - first, blocks.nc), kernel.columns * p.format.step_bytes
        # As it stands, this reads a row-major B where it lies.
        part: Fields = {
            "kernel": kernel.name, "end": end, "b": NO_STAGING, "b_flip": 0x80 - w.to_signed,
            "b_depth": depth, "b_stride": depth, "b_panel": step,
        }  # fmt: skip
        if not k:
            pass
        elif w.panels:
            part |= {"b_stride": step, "b_panel": kernel.columns * column, "b_padded": True}
            part["b_depth"] = kernel.columns * w.view.dtype.itemsize
        elif kernel.family == "dot":
            part["b"] = stager.rows(w, count, k, p.format.right, 0, False, sums)
            written = [move["stride"] for move in part["b"]["moves"] if move["scratch"] >= 0]
            far = not written and _is_far(stager.b.target, p)
            part["b_stride"] = written[-1] if written else column
            part["b_panel"] = stager.b.choose.pick(p.key, "spreads", int(far), (0, 1))
        elif kernel.family in ("stream", "axpy"):
            part["b"] = stager.column_sums(w, sums) if sums >= 0 else NO_STAGING
        elif p.stages_b or not tiles.reads_exactly(p.format, kernel, end - first):
            part["b"], part["b_panel"] = stager.panels(w, count, k, kernel.columns, sums)
            part |= {"b_stride": step, "b_padded": True}
        if p.a.guarded:
            stager.kernels.append(twin := tiles.exact_twin(stager.b.target, kernel))
            part["exact"] = twin.name
        parts.append(part)
        first = end
    return parts


def _stage_a(stager: Stager, p: GemmPlan, blocks: Blocks) -> Fields:
    if not (p.stages_a and p.k):
        return NO_STAGING
    fix, zeros = p.corrections, p.parts[0].kernel.family == "stream"
    sums = stager.take(4 * (blocks.mc + 8)) if fix.sums_a and not p.a.sums else -1
    return stager.rows(
        p.a, blocks.strip, smaller(blocks.kc, p.k), p.format.left, fix.a_flip, p.pads_a, sums, zeros
    )


def _stage_c(stager: Stager, p: GemmPlan, blocks: Blocks) -> Fields:
    if not p.stages_c:
        return {}
    columns = smaller(blocks.nc, p.n)
    stride = line_stride(columns * p.sum_size)
    keeps_all = blocks.kc < p.k or blocks.segments < p.segments
    return {
        "tile": stager.take(stride * (blocks.mc if keeps_all else blocks.strip)),
        "tile_stride": stride,
        "tile_row": stride * keeps_all,
        "c": stager.result(blocks.strip, columns, p.c),
    }


def _parameters(b: Builder, p: GemmPlan) -> tuple[Parameters, list[View]]:
    """With the temporaries that they lie in."""
    given = p.a, p.w, p.c.dtype, p.epilogue, p.corrections
    if p.a.live:
        return live_parameters(b, *given)
    return constant_parameters(b, *given) if p.corrections.finishes else Parameters(), []


def _integer_fields(
    stager: Stager, p: GemmPlan, blocks: Blocks, parameters: Parameters
) -> tuple[Fields, list[View | None]]:
    """What only an 8-bit product has, and the driver's operands from UK_A_SUMS on."""
    b, fix, fields = stager.b, p.corrections, Fields()
    views = [
        along(p.a.sums if fix.sums_a else None, True),
        along(p.w.sums if fix.sums_b else None, False),
    ]
    if p.centres_a and p.k:
        stride = line_stride(p.format.padded(smaller(blocks.kc, p.k)) * blocks.segments)
        fields |= {"centred": stager.take(stride * blocks.strip), "centred_stride": stride}
    if fix.term_factor:
        fields |= {"term_factor": fix.term_factor, "terms": stager.take(4 * blocks.nc)}
    if p.a.live and parameters.a_zeros:
        fields["a_zero"] = parameters.a_zeros.ref
    if parameters.out_zero:
        fields["out_zero"] = parameters.out_zero.ref
    if parameters.out_scale:
        fields["out_scale"] = parameters.out_scale.ref
    if excess := p.w.narrow.excess:
        fields["excess"] = excess.ref
    if any(view and view.dtype == FLOAT32 for view in (p.epilogue.bias, p.epilogue.residual)):
        fields["real_addends"] = True
    if fix.finishes:
        kernel, fields["finish_args"] = plan_finish(b, p.a, p.w, p.c.dtype, p.epilogue, fix)
        fields["finish"] = kernel.name
        stager.kernels.append(kernel)
        views += parameters[:4]
    return fields | p.epilogue.table_fields(b, p.c.nbytes, stager.kernels), views


def _operands(views: list[View | None], c: View) -> Fields:
    loops, offsets = batch_loops(views, c)
    table: list[Fields] = []
    for index, (view, offset) in enumerate(zip(views, offsets, strict=True)):
        first, second = SIDES.get(index, ("row", "column"))
        table.append(
            {"ref": (view.slot, offset), first: view.strides[-2], second: view.strides[-1]}
            if view
            else {}
        )
    return {"operands": table, "operand_count": len(table), "batches": list(map(loop, loops))}


def _work(p: GemmPlan) -> Work:
    left = held(p.a.view).nbytes
    if p.a.image:  # its rows are windows, which overlap
        low, high = p.a.view.extent()
        left = smaller(left, high - low)
    read = left + p.segments * held(p.w.view).nbytes
    # A narrower B is widened first.
    arithmetic = (p.format if p.a.rounded else format_for(p.format.left, p.format.left)).name
    return Work(read + p.c.nbytes, prod(p.c.shape) * p.k * p.segments, arithmetic, read=read)


def add_job(b: Builder, p: GemmPlan, cycles: float, phases: Phases) -> None:
    """`cycles` estimates one matrix and one segment."""
    batch, e, stager = prod(p.c.shape[:-2]), p.epilogue, Stager(b, p.format)
    nanoseconds = batch * p.segments * cycles / b.target.costs.cycles_per_ns
    threads = b.threads_for(f"product/{p.parts[0].kernel.type}", nanoseconds)
    blocks = blocks_for(b.choose, p, threads)
    down, across = ceil_div(p.m, blocks.mc), ceil_div(p.n, blocks.nc)
    fields: Fields = {
        "args": _args(p), "sum_size": p.sum_size,
        "m_block": blocks.mc, "m_blocks": down, "strip": blocks.strip,
        "n_block": blocks.nc, "n_blocks": across,
        "k_block": blocks.kc, "k_padded": p.format.padded(p.k),
        "segment_block": blocks.segments, "first_segment": p.a.image.skipped if p.a.image else 0,
        "parts": _parts(stager, p, blocks), "part_count": len(p.parts),
        "a": _stage_a(stager, p, blocks), **_stage_c(stager, p, blocks),
    }  # fmt: skip
    if p.a.guarded:
        fields["widen"] = stager.widening(blocks.strip, smaller(blocks.kc, p.k))
    r, (parameters, temporaries) = e.requantisation, _parameters(b, p)
    scales = (r.scales or parameters.w_scales) if r.inline else None
    views = [p.a.view, p.w.view, p.c, e.residual, e.bias, scales]
    if p.format.is_integer:
        more_fields, more_views = _integer_fields(stager, p, blocks, parameters)
        fields, views = fields | more_fields, views + more_views
    job = Job("product", fields | _operands(views, p.c))
    b.need_scratch(stager.size)
    used = [*(part.kernel for part in p.parts), *stager.kernels]
    b.add(Step("product", job, batch * down * across, threads, used, _work(p), phases))
    for temporary in temporaries:
        b.release(temporary)
