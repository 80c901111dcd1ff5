"""Plans attention as one step: see runtime/drivers/attention.h."""

from math import inf, prod, sqrt
from typing import NamedTuple

import numpy as np

from ..core.alike import planned_once
from ..core.arrays import FLOAT32
from ..core.builder import Builder
from ..core.kernels import Kernel
from ..core.program import Fields, Job, Step, Work
from ..core.sizes import is_free, typical
from ..core.views import Shape, View, broadcast_shape, ceil_div, round_up
from .relayout import relayout
from .transposes import transpose_kernel

KEY_BLOCKS, QUERY_RUNS = (48, 96, 192, 288, 384), (64, 256, 512, 1024)
SCORES_AT_ONCE = 6144  # so many stay in L1 from one product to the next
EACH_SCORE = {"f32": 9, "alu": 6}  # the softmax's arithmetic: see EACH in elementwise.py
NS_PER_MULTIPLY_ADD, NS_PER_VALUE = 0.02, 0.1


class Attention(NamedTuple):
    """softmax(mask(cap(scale · q kᵀ))) v. The defaults are those of PyTorch and of ONNX."""

    scale: float
    diagonal: int | None = None  # if causal, query i sees the keys up to i + diagonal
    softcap: float = 0
    fill: float = -inf  # is added to the scores that a boolean mask hides,
    replaces: bool = False  # or takes their place
    true_hides: bool = False
    zero_masked: bool = True  # weights are 0, not NaN, where all of a query's scores are -inf,
    zero_nan: bool = False  # and where one is NaN or +inf


def default_scale(q: Shape) -> float:
    return 1 / sqrt(q[-1] or 1)


def _heads(shape: Shape) -> int:
    return shape[-3] if len(shape) > 2 else 1


def _shared_heads(k: Shape, v: Shape) -> int:
    return _heads(v) if _heads(k) == 1 else _heads(k)


def result_shape(q: Shape, k: Shape, v: Shape, mask: Shape | None = None) -> Shape:
    """Raises ValueError unless the shapes suit one another."""
    for name, shape in ("q", q), ("k", k), ("v", v):
        if len(shape) < 2:
            raise ValueError(f"{name} has shape {shape}; it must have at least two axes")
    if q[-1] != k[-1]:
        raise ValueError(f"q has shape {q} and k has shape {k}; their last axes must be equal")
    if k[-2] != v[-2]:
        raise ValueError(f"k has {k[-2]} keys, but v has {v[-2]} values")
    if (shared := broadcast_shape(k[:-2], v[:-2])) is None:
        raise ValueError(f"the heads of k, {k[:-2]}, and of v, {v[:-2]}, do not broadcast")
    if _heads(q) > 1 and _shared_heads(k, v) > 1:
        if _heads(q) % shared[-1]:
            raise ValueError(f"q has {_heads(q)} heads, which is no multiple of k's {shared[-1]}")
        shared = *shared[:-1], _heads(q)
    if (heads := broadcast_shape(q[:-2], shared)) is None:
        raise ValueError(f"the heads of q, {q[:-2]}, and of k and v, {shared}, do not broadcast")
    scores = *heads, q[-2], k[-2]
    if mask is not None and broadcast_shape(scores, mask) != scores:
        raise ValueError(f"mask has shape {mask}, which does not broadcast to the scores' {scores}")
    return *heads, q[-2], v[-1]


def _kernels(b: Builder, mask_size: int) -> dict[str, Kernel]:
    """By their fields in the job."""
    target, options = b.target, b.choose.for_tiles(b.target.usable("attention", "f32"))
    gemms = target.best("gemm", "f32")
    gemm, narrow = gemms[0], min(gemms, key=lambda kernel: kernel.columns)
    # The softmax works on whole vectors of the products' columns.
    options = [kernel for kernel in options if kernel.vector_bytes <= gemm.vector_bytes]
    return {
        "weigh": b.choose.kernel("attention/f32", target.best("attention", "f32")[0], options),
        "gemm": gemm, "narrow": narrow,
        "dot": max(target.best("dot", "f32"), key=lambda k: (k.rows * k.columns, k.rows)),
        "multiply": target.best("arithmetic", "f32", "mul")[0],
        "divide": target.best("arithmetic", "f32", "div")[0],
        "transpose": transpose_kernel(target, 4, narrow.columns, narrow.columns),
        "transpose_mask": transpose_kernel(target, mask_size or 4, gemm.columns, 32),
        "copy": target.best("copy", "x8")[1],
    }  # fmt: skip


def _scratch(b: Builder, run: int, block: int, panel: int, depth: int, width: int) -> Fields:
    padded = round_up(width, panel)
    floats = {
        "scores": block * panel, "queries": run * depth, "sums": run * padded, "peaks": run,
        "totals": run, "mask": block * panel, "keys": block * depth, "values": block * padded,
    }  # fmt: skip
    starts, end = {}, 0
    for name, count in floats.items():
        starts[name], end = end, end + round_up(4 * count, 64)
    b.need_scratch(end)
    return starts


def _in_groups(view: View, heads: Shape, groups: int) -> View:
    """As (..., groups, members, rows, columns). A group's heads share their keys and values."""
    *outer, count = heads or (1,)
    own = _heads(view.shape)
    view = view.broadcast((*outer, own, *view.shape[-2:]))
    step, members = view.strides[-3] if own != 1 else 0, count // groups
    steps = (step * members, step) if own == count else (step, 0)
    shape = *outer, groups, members, *view.shape[-2:]
    return view.as_strided(shape, (*view.strides[:-3], *steps, *view.strides[-2:]))


def _bundle(group: int, queries: int, few: int, tasks: int, threads: int) -> int:
    """The heads that a thread takes at once. With few queries, the work is to read their shared keys."""
    if threads == 1 or is_free(group, queries) or queries >= few:
        return 1
    most = max(1, min(group, typical(tasks) // threads))
    return max(count for count in range(1, most + 1) if group % count == 0)


@planned_once
def attend(
    b: Builder, how: Attention, out: View, q: View, k: View, v: View, mask: View | None = None
) -> None:
    """The shapes are as `result_shape` has them, and all are in native byte order."""
    (keys, depth), (queries, width), heads = k.shape[-2:], out.shape[-2:], out.shape[:-2]
    if not out.nbytes:
        return
    if not keys:
        relayout(b, b.constant(np.zeros(1, FLOAT32)).as_strided((), ()).broadcast(out.shape), out)
        return
    given = [out, q, k, v, *([mask.broadcast((*heads, queries, keys))] if mask else [])]
    views = [_in_groups(view, heads, _shared_heads(k.shape, v.shape)) for view in given]
    loops = list(zip(views[0].shape[:-3], *[view.strides for view in views], strict=False))

    mask_size = mask.dtype.itemsize if mask else 0
    kernels = _kernels(b, mask_size)
    panel, lanes = kernels["gemm"].columns, kernels["narrow"].columns
    fitting = max(n for n in KEY_BLOCKS[:-1] if n * panel <= SCORES_AT_ONCE)
    block = b.choose.pick("attention/f32", "keys", fitting, KEY_BLOCKS)
    run = round_up(b.choose.pick("attention/f32", "queries", QUERY_RUNS[-1], QUERY_RUNS), panel)
    fields: Fields = {
        "operands": [
            {"ref": x.ref, "member": x.strides[-3], "row": x.strides[-2], "column": x.strides[-1]}
            for x in views
        ],
        "loops": [{"count": count, "stride": strides} for count, *strides in reversed(loops)],
        "loop_count": len(loops), "group": views[0].shape[-3],
        "queries": queries, "keys": keys, "depth": depth, "width": width,
        "panel": panel, "narrow_panel": lanes, "few": lanes // 2 + 1, "run": run, "block": block,
        "masks_columns": "masks" in kernels["narrow"].capabilities,
        "scale": how.scale, "causal": how.diagonal is not None,
        "diagonal": 0 if how.diagonal is None else how.diagonal,
        "zero_masked": how.zero_masked, "zero_nan": how.zero_nan,
        "weighing": {
            "softcap": how.softcap, "mask_size": mask_size, "fill": how.fill,
            "replaces": how.replaces, "true_hides": how.true_hides,
        },
        "scratch": _scratch(b, run, block, panel, depth, width),
    }  # fmt: skip
    fields |= {name: kernel.name for name, kernel in kernels.items()}

    scores = prod(heads) * queries * keys
    moved = sum([view.nbytes for view in (out, q, k, v)])
    operations = tuple([(name, count * scores) for name, count in EACH_SCORE.items()])
    work = Work(moved, scores * (depth + width), operations=operations)
    nanoseconds = work.multiply_adds * NS_PER_MULTIPLY_ADD + moved * (NS_PER_VALUE / 4)
    tasks, threads = prod(heads) * ceil_div(queries, panel), b.threads_for("attention", nanoseconds)
    fields["bundle"] = bundle = _bundle(fields["group"], queries, fields["few"], tasks, threads)
    job = Job("attention", fields)
    b.add(Step("attention", job, tasks // bundle, threads, [*kernels.values()], work))
