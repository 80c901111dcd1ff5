"""Plans a float32 softmax over the last axis."""

from ..core.builder import Builder
from ..core.program import Job, Step
from ..core.views import View, merge_axes
from .blocks import blocks, share
from .elementwise import Map
from .relayout import relayout

SOFTMAX = Map("softmax", "f32", "", {})


def softmax(b: Builder, source: View, target: View) -> None:
    """The views have one shape and any strides. `target` may be `source`."""
    if not target.nbytes:
        return
    count = target.shape[-1]
    if count > 1 and not source.strides[-1] == target.strides[-1] == 4:
        dense = b.temporary(target.shape, target.dtype)
        relayout(b, source, dense)
        softmax(b, dense, dense)
        relayout(b, dense, target)
        b.release(dense)
        return
    views = [view.as_strided(view.shape[:-1], view.strides[:-1]) for view in (target, source)]
    loops, offsets = merge_axes(views)
    rows = loops.pop() if loops else (1, 0, 0)
    kernel = SOFTMAX.kernel(b, 2 * target.nbytes)
    threads = b.threads_for("softmax", target.nbytes / 4 / b.target.costs.softmax_elements_per_ns)
    block = share(threads, loops, rows[0], count, count)[0], count
    fields, tasks = blocks(views, offsets, loops, rows, (count, 4, 4), block)
    job = Job("map", {"blocks": fields, "kernel": kernel.name})
    work = SOFTMAX.work(b.target, target.nbytes // 4, target.nbytes * (1 + (source != target)))
    b.add(Step("softmax", job, tasks, threads, (kernel,), work))
