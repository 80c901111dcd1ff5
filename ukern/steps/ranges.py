"""Plans dynamic quantisation: a tensor's range is found, and gives its scale and zero point."""

from math import prod

import numpy as np

from ..core.arrays import FLOAT32
from ..core.builder import Builder
from ..core.program import Fields, Job, Step, Work
from ..core.views import View
from .elementwise import Map
from .lines import Lines
from .relayout import relayout

NO_RANGE = np.zeros(2, FLOAT32)
NS_PER_ELEMENT = 0.12  # of either pass


def _is_just_made(b: Builder, x: View) -> bool:
    """Whether the last step wrote all of this dense tensor and no more, and can find its range."""
    made = b.steps[-1].result if b.steps else None
    return made is not None and made.slot == x.slot and (
        (made.extent(), made.offset, made.nbytes) == (x.extent(), x.offset, x.nbytes)
    )  # fmt: skip


def quantise_by_range(b: Builder, x: View, bounds: View, y: View, scale: View, zero: View) -> None:
    """ONNX's DynamicQuantizeLinear. `x` and `y` are dense, in one order.

    `bounds` is room for two floats, which not even the step before may use.
    """
    count, size = prod(x.shape), x.nbytes
    kernels = [Lines("reduce", name, {}).kernel(b, "", size) for name in ("max", "min")]
    finder = {"bounds": bounds.ref, "greatest": kernels[0].name, "least": kernels[1].name}
    threads = b.threads_for("quantise", count * NS_PER_ELEMENT)
    source: Fields = {"input": x.ref, "count": count, "pieces": threads, "range": finder}
    if _is_just_made(b, x):
        maker = b.steps.pop()
        job = maker.job._replace(fields=maker.job.fields | {"range": finder})
        finding = maker._replace(job=job, kernels=[*maker.kernels, *kernels], result=None)
    else:
        finding = Step(
            b.label or "range", Job("range", source), threads, threads, kernels, Work(size)
        )
    relayout(b, b.shared(NO_RANGE), bounds)
    b.steps.append(finding)
    kernel = Map("quantise", "f32", "x8", {}).kernel(b, size)
    fields = {
        "source": source, "output": y.ref, "scale": scale.ref, "zero": zero.ref, "kernel": kernel.name
    }  # fmt: skip
    b.add(Step("quantise", Job("quantise", fields), threads, threads, [kernel], Work(size + count)))
