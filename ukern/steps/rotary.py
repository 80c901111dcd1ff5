"""Plans rotary position embedding: see templates/rotary.c.j2."""

from math import prod

from ..core.alike import planned_once
from ..core.builder import Builder
from ..core.program import Fields, Job, Step, Work
from ..core.views import View, held, merge_axes
from .blocks import blocks, share
from .relayout import relayout, staged


def pairs(view: View, interleaved: bool = False) -> View:
    """With its last axis as (2, half): the first elements of the pairs, and then the second."""
    half, step = view.shape[-1] // 2, view.strides[-1]
    strides = (step, 2 * step) if interleaved else (half * step, step)
    return view.as_strided((*view.shape[:-1], 2, half), (*view.strides[:-1], *strides))


@planned_once
def rotate(b: Builder, out: View, x: View, cosines: View, sines: View) -> None:
    """All are in `pairs`. The cosines and the sines broadcast to x."""
    if not out.nbytes:
        return
    angles, copies = [view.broadcast(x.shape) for view in (cosines, sines)], []
    if angles[0].strides != angles[1].strides or angles[0].strides[-1] != 4:
        each = zip(held(angles[0]).shape[:-1], held(angles[1]).shape[:-1], strict=True)
        shape = *map(max, each), x.shape[-1]
        copies += [staged(b, view.as_strided(shape, view.strides)) for view in angles]
        angles = [view.broadcast(x.shape) for view in copies]
    if x.strides[-1] != 4:
        copies.append(x := staged(b, x))
    if out.strides[-1] == 4:
        _add_step(b, out, x, *angles)
    else:
        copies.append(dense := b.temporary(out.shape, out.dtype))
        _add_step(b, dense, x, *angles)
        relayout(b, dense, out)
    for copy in copies:
        b.release(copy)


def _add_step(b: Builder, out: View, x: View, cosines: View, sines: View) -> None:
    views, half = (out, x, cosines), x.shape[-1]
    loops, offsets = merge_axes([v.as_strided(v.shape[:-2], v.strides[:-2]) for v in views])
    lines = loops.pop() if loops else (1, 0, 0, 0)
    options = b.target.usable("rotary", "f32")
    kernel = b.choose.kernel("rotary/f32", options[0], options)
    threads = b.threads_for("rotary", 4 * out.nbytes / b.target.costs.mapped_bytes_per_ns)
    height = share(threads, loops, lines[0], half, half)[0]
    fields, tasks = blocks(views, offsets, loops, lines, (half, 0, 0, 0), (height, half))
    args: Fields = {"count": half}
    for name, line, view in zip(("output", "input", "weight"), lines[1:], views, strict=True):
        args[f"{name}_strides"] = {"line": line, "step": view.strides[-2]}
    job = {
        "blocks": fields, "kernel": kernel.name, "args": args, "weight": cosines.ref,
        "bias": sines.ref,
    }  # fmt: skip
    work = Work(2 * out.nbytes, operations=(("f32", 2 * prod(out.shape)),))
    b.add(Step("rotary", Job("lines", job), tasks, threads, (kernel,), work))
