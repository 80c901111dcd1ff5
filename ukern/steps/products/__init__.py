"""Plans matrix products. M and N count the result's rows and columns; K is the depth of the sums.

`flows` picks the kernel's family and the orientation, `route` what is staged, `blocking` the blocks,
and `job` writes all that down for the driver.
"""

from ...core.arrays import INT32
from ...core.choices import size_class
from ...core.program import Builder
from ...core.views import DType, View
from ...quant import Clamp
from ..relayout import relayout
from . import flows, operands
from .factors import Epilogue, Factor, is_turned, sum_type
from .job import Phases, add_job
from .route import route

PHASES: Phases = ("left transform", "right transform", "multiplication", "output transform")


def _key(left: Factor, right: Factor, out: View, sums: DType) -> str:
    """Names the class of shapes that the tuner chooses for."""
    types = "u8s8" if sums == INT32 else "".join(f.view.dtype.str[1:] for f in (left, right))
    order = "".join("P" if f.panels else "K" if f.runs_along_k else "X" for f in (left, right))
    sizes = "x".join(map(size_class, (left.length, left.view.shape[-1], right.length)))
    return f"product/{types}/{order}{'/turned' * is_turned(out)}/{sizes}"


def multiply(
    b: Builder, left: Factor, right: Factor, out: View, e: Epilogue, phases: Phases = PHASES
) -> None:
    """out[..., i, j] = epilogue(sum over k of left[..., i, k] * right[..., j, k])"""
    if not out.nbytes:
        return
    sums = sum_type(left.view.dtype, right.view.dtype)
    left, right = operands.readable(b, left, sums), operands.readable(b, right, sums)
    target = out if operands.has_unit_stride(out) else b.temporary(out.shape, out.dtype)
    bias, start = (view and view.broadcast(out.shape) for view in (e.bias, e.start))
    left, c, bias, start = operands.folded(left, right, target, bias, start)

    key = _key(left, right, c, sums)
    flow, cycles = flows.chosen(b.choose, key, left, right, c, sums)
    if flow.swapped:
        left, right, c, bias, start = right, left, c.mT, bias and bias.mT, start and start.mT
        phases = (phases[1], phases[0], *phases[2:])
    bias = bias and operands.addend(b, bias, c, sums)
    if (
        bias and all(bias.strides[-2:]) and sums != INT32
    ):  # a whole matrix is a residual to the kernels
        bias, start = None, bias
    e = e._replace(bias=bias, start=start)
    add_job(b, route(b, f"{key}/{flow.name}", flow.family, left, right, c, e), cycles, phases)
    if target is not out:
        relayout(b, target, out)


def product(
    b: Builder, a: View, w: View, out: View, bias: View | None = None, clamp: Clamp = None
) -> None:
    """out = clamp(a @ w + bias), for float views of rank 2 or more."""
    multiply(b, Factor(a), Factor(w.mT), out, Epilogue(bias, clamp=clamp))
