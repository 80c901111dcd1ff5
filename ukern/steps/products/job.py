"""Turns a product into one step for runtime/drivers/product.c."""

from math import prod
from typing import Any

from ..._native import ffi, lib
from ...core import cpu
from ...core.arrays import FLOAT16, INT32
from ...core.choices import size_class
from ...core.program import Builder, Step, Work
from ...core.views import DType, View, ceil_div
from ...quant import stored_clamp
from ..relayout import relayout
from . import blocking, flows, operands, tiles
from .blocking import Blocks, Sizes
from .factors import Epilogue, Factor, kernel_type, padded_depth, sum_type
from .finish import Corrections, along, corrections, plan_finish
from .staging import NO_STAGING, Fields, Stager, line_stride

Phases = tuple[str, str, str, str]
PHASES: Phases = ("left transform", "right transform", "multiplication", "output transform")
CYCLES_PER_NANOSECOND = 4
SHALLOW = 32  # steps of K
ONE_SEGMENT = ffi.new("ptrdiff_t[]", [0])


def multiply(
    b: Builder, left: Factor, right: Factor, out: View, e: Epilogue, phases: Phases = PHASES
) -> None:
    """out[..., i, j] = epilogue(sum over k of left[..., i, k] * right[..., j, k])"""
    if not out.nbytes:
        return
    sums = sum_type(left.view.dtype, right.view.dtype)
    left, right = operands.readable(b, left, sums), operands.readable(b, right, sums)
    target = out if operands.has_unit_stride(out) else b.temporary(out.shape, out.dtype)
    c, bias, start = target, *(v and v.broadcast(out.shape) for v in (e.bias, e.start))
    by_row = left.sums or (left.quant and left.quant.channels > 1)
    if len(out.shape) > 2 and not (left.panels or left.image or by_row):
        a = left.view.broadcast((*out.shape[:-2], *left.view.shape[-2:]))
        for axis in operands.foldable(right.view, list(filter(None, (a, c, bias, start)))):
            a, c = operands.fold(a, axis), operands.fold(c, axis)
            bias, start = (v and operands.fold(v, axis) for v in (bias, start))
        left = left._replace(view=a)

    costs = flows.ranked(left, right, c, sums)
    key = _key(left, right, c, sums)
    forced = b.choose.forced
    if (
        forced
        and (name := "gemm" if forced.strategy in ("panels", "groups") else forced.family) in costs
    ):
        pass
    else:
        name = min(costs, key=costs.__getitem__)
        near = [other for other, cost in costs.items() if cost < 2 * costs[name]]
        name = b.choose.pick(key, "flow", name, near) if len(near) > 1 else name
    family, swapped = flows.FLOWS[name]
    if swapped:
        left, right, c, bias, start = right, left, c.mT, bias and bias.mT, start and start.mT
        phases = (phases[1], phases[0], *phases[2:])
    bias = bias and operands.addend(b, bias, c, sums)
    if bias and all(bias.strides[-2:]) and sums != INT32:
        bias, start = None, bias
    e = e._replace(bias=bias, start=start)
    _Job(b, f"{key}/{name}", family, left, right, c, e).add(costs[name], phases)
    if target is not out:
        relayout(b, target, out)


def _key(left: Factor, right: Factor, out: View, sums: DType) -> str:
    order = "".join("P" if f.panels else "K" if f.runs_along_k else "X" for f in (left, right))
    sizes = "x".join(map(size_class, (left.length, left.view.shape[-1], right.length)))
    turned = "/turned" if out.shape[-1] > 1 and out.strides[-1] != out.dtype.itemsize else ""
    types = (f.view.dtype.str[1:] for f in (left, right)) if sums != INT32 else ("u8s8",)
    return f"product/{''.join(types)}/{order}{turned}/{sizes}"


class _Job:
    """A product whose flow is decided: `a` and `w` are the kernel's A and B."""

    def __init__(
        self, b: Builder, key: str, family: str, a: Factor, w: Factor, c: View, e: Epilogue
    ) -> None:
        self.b, self.key, self.a, self.w, self.c, self.e = b, key, a, w, c, e
        self.sums = sums = sum_type(a.view.dtype, w.view.dtype)
        self.type = kernel_type(sums, w.view.dtype)
        self.b_type = FLOAT16 if self.type == "f16" else sums
        self.k, self.dot, self.integer = a.view.shape[-1], family == "dot", sums == INT32
        self.stream = family == "stream"
        self.parts = tiles.parts(b.choose, key, family, self.type, a, w)
        self.stager = Stager(b)
        self.fix = Corrections()
        if self.integer:
            self.fix, self.e = corrections(b, self.parts[0].kernel, a, w, c.dtype, e)
        self.pads_a = self.integer and not self.dot and self.k % 4 != 0
        self.pads_a &= self.stream or not a.padded
        plain = a.view.dtype == sums and all(part.kernel.family == "gemm" for part in self.parts)
        self.steps_a = plain and not a.runs_along_k and flows.reads_across(a, w.length)

    def _sizes(self) -> Sizes:
        a, w, c, m = self.a, self.w, self.c, self.a.length
        converts_b = not self.integer and w.view.dtype != self.b_type
        streams = False
        if w.panels:
            stages_b = False
        elif self.stream:
            stages_b, streams = self.fix.sums_b and not w.sums, True
        elif self.dot:
            stages_b = converts_b or not w.runs_along_k or (self.fix.sums_b and not w.sums)
        else:
            small = w.length * self.k * w.view.dtype.itemsize <= cpu.caches().l1
            stages_b = self.integer or converts_b or not w.runs_across_k
            if not stages_b and not small:
                stages_b = bool(
                    self.b.choose.pick(self.key, "packs", int(flows.packs(m, w)), (0, 1))
                )
            stages_b = stages_b or self.b.choose.forces("pack") is not None
            streams = m <= flows.STREAMED_ROWS and w.runs_across_k and not small
        stages_a = (
            not (a.runs_along_k or self.steps_a) or (self.fix.sums_a and not a.sums) or self.pads_a
        )
        stages_a = (
            stages_a or bool(self.fix.a_flip) or (not self.integer and a.view.dtype != self.sums)
        )
        turned = c.shape[-1] > 1 and c.strides[-1] != c.dtype.itemsize
        stages_c = turned or self.fix.finishes or (c.dtype != self.sums and not self.e.inline)
        a_size, b_size = (1, 1) if self.integer else (self.sums.itemsize, self.b_type.itemsize)
        return Sizes(
            m, w.length, self.k, len(a.image.offsets) if a.image else 1, a_size, b_size,
            self.sums.itemsize, stages_a, stages_b, stages_c, streams, self.e.inline,
            self.k <= SHALLOW * 4 // min(a_size, 4) and not a.image and c.nbytes > cpu.caches().l3 // 8,
            w.view.strides[-1] % 64 == 0, operands.held(w.view).nbytes,
        )  # fmt: skip

    def add(self, cycles: float, phases: Phases) -> None:
        b, a, w, c, sizes = self.b, self.a, self.w, self.c, self._sizes()
        kernel, batch = self.parts[0].kernel, prod(c.shape[:-2])
        unit = w.panels.width if w.panels else max(kernel.columns, 16 * self.dot)
        blocks = blocking.for_caches(b.choose, self.key, sizes, kernel, unit)
        nanoseconds = batch * sizes.segments * cycles / CYCLES_PER_NANOSECOND
        threads = b.threads_for(f"product/{self.type}", nanoseconds)
        blocks = blocking.for_threads(blocks, sizes, batch, threads, kernel.rows, unit)
        down, across = ceil_div(sizes.m, blocks.m), ceil_div(sizes.n, blocks.n)

        e = self.e
        views = [a.view, w.view, c, e.start, e.bias, e.ratios if e.inline else None]
        fields = {
            "args": self._args(sizes), "m_block": blocks.m, "n_block": blocks.n, "m_blocks": down,
            "n_blocks": across, "k_block": blocks.k, "segment_block": blocks.segments,
            "strip": blocks.strip, "k_padded": padded_depth(self.k, w.view.dtype),
            "sum_size": sizes.sum_size, "first_segment": a.image.skipped if a.image else 0,
            "part_count": len(self.parts),
            "parts": self._parts(sizes, blocks), "a": self._stage_a(sizes, blocks),
            **self._stage_c(sizes, blocks),
        }  # fmt: skip
        if self.integer:
            fields |= self._corrections(views, blocks)
        if e.table:
            self.stager.kernels.append(table := e.table.kernel(b, c.nbytes))
            fields["table"] = table.function, e.table.params
        fields |= self._operands(views)

        b.need_scratch(self.stager.size)
        moved = sum(operands.held(view).nbytes for view in (a.view, w.view, c))
        moved += (sizes.segments - 1) * operands.held(w.view).nbytes
        products = batch * sizes.m * sizes.n * sizes.k * sizes.segments
        work = Work(moved, products, "f32" if self.type == "f16" else self.type)
        used = [*(part.kernel for part in self.parts), *self.stager.kernels]
        job = b.new("uk_product_job *", fields)
        b.add(Step("product", "product", job, batch * down * across, threads, used, work, phases))

    def _args(self, sizes: Sizes) -> Fields:
        e, image = self.e, self.a.image
        args: Fields = {"m": sizes.m, "n": sizes.n, "k": sizes.k, "segments": sizes.segments}
        args |= {"a_offsets": ONE_SEGMENT, "a_width": 2**62}
        if self.steps_a:
            args["a_step"] = self.a.view.strides[-1]
        if image:
            args["a_offsets"] = self.b.new("ptrdiff_t[]", image.offsets)
        if image and image.jump:
            args |= {"a_width": image.width, "a_jump": image.jump}
        if e.inline and e.out_quant:
            args["low"], args["high"] = stored_clamp(e.clamp, self.c.dtype)
            args["zero"] = e.out_quant.zero_point
        elif e.hard_swish:
            args["activation"] = lib.UK_HARD_SWISH
        elif e.clamp and not self.integer:
            args |= {"activation": lib.UK_CLAMP, "low": e.clamp[0], "high": e.clamp[1]}
        return args

    def _parts(self, sizes: Sizes, blocks: Blocks) -> list[tuple[Any, ...]]:
        w, stager, k = self.w, self.stager, min(blocks.k, self.k)
        across, along = w.view.strides[-2:]
        size = self.b_type.itemsize
        sums = stager.take(4 * (blocks.n + 64)) if self.fix.sums_b and not w.sums else -1
        found, first = [], 0
        for kernel, end in self.parts:
            count, panel = min(end - first, blocks.n), kernel.columns
            staging, depth, stride, to_next = NO_STAGING, along, along, panel * size
            if not k:
                pass
            elif w.panels:
                depth, stride, to_next = panel * w.view.dtype.itemsize, panel * size, panel * across
            elif kernel.family == "dot":
                staging = stager.rows(w, count, k, self.b_type, 0, False, sums)
                written = [move["stride"] for move in staging["moves"] if move["scratch"] >= 0]
                stride = written[-1] if written else across
                to_next = w.view.nbytes > cpu.caches().l3 // 8 and not written
                to_next = self.b.choose.pick(self.key, "spreads", int(to_next), (0, 1))
            elif self.stream:
                staging = stager.column_sums(w, sums) if sums >= 0 else NO_STAGING
            elif sizes.stages_b or not tiles.reads_exactly(kernel, end - first):
                staging, to_next = stager.panels(w, count, k, self.b_type, panel, sums)
                stride = panel * size
            padded = bool(w.panels) or staging is not NO_STAGING
            found.append(
                (kernel.function, end, staging, depth, stride, to_next, 0x80 - w.to_signed, padded)
            )
            first = end
        return found

    def _stage_a(self, sizes: Sizes, blocks: Blocks) -> Fields:
        if not (sizes.stages_a and self.k):
            return NO_STAGING
        sums = self.stager.take(4 * (blocks.m + 8)) if self.fix.sums_a and not self.a.sums else -1
        k = min(blocks.k, self.k)
        return self.stager.rows(
            self.a, blocks.strip, k, self.sums, self.fix.a_flip, self.pads_a, sums, self.stream
        )

    def _stage_c(self, sizes: Sizes, blocks: Blocks) -> Fields:
        if not sizes.stages_c:
            return {}
        columns = min(blocks.n, sizes.n)
        stride = line_stride(columns * sizes.sum_size)
        keeps_all = blocks.k < sizes.k or blocks.segments < sizes.segments
        dtype = self.c.dtype if self.integer else self.sums
        return {
            "tile": self.stager.take(stride * (blocks.m if keeps_all else blocks.strip)),
            "tile_stride": stride,
            "tile_row": stride * keeps_all,
            "c": self.stager.result(blocks.strip, columns, dtype, self.c),
        }

    def _corrections(self, views: list[View | None], blocks: Blocks) -> Fields:
        """Also appends the operands that only they read."""
        a, w, fix = self.a, self.w, self.fix
        views += (
            along(a.sums if fix.sums_a else None, True),
            along(w.sums if fix.sums_b else None, False),
        )
        if fix.term_factor:
            return {"term_factor": fix.term_factor, "terms": self.stager.take(4 * blocks.n)}
        if not fix.finishes:
            return {}
        kernel, args, more = plan_finish(self.b, a, w, self.c.dtype, self.e, fix)
        self.stager.kernels.append(kernel)
        views += more
        return {"finish": kernel.function, "finish_args": args}

    def _operands(self, views: list[View | None]) -> Fields:
        loops, offsets = operands.batch_loops(views, self.c)
        table: list[Any] = []
        for index, (view, offset) in enumerate(zip(views, offsets, strict=True)):
            first, second = view.strides[-2:] if view else (0, 0)
            sides = {lib.UK_A: (first, 0, second), lib.UK_B: (0, first, second)}
            table.append(((view.slot if view else 0, offset), *sides.get(index, (first, second))))
        batches = [(loop[0], loop[1:]) for loop in loops]
        return {
            "operands": table,
            "operand_count": len(table),
            "batches": self.b.new("uk_batch[]", batches) if batches else ffi.NULL,
        }
