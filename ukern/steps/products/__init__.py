"""Plans matrix products. M and N count the result's rows and columns; K is the depth of the sums.

`algorithms` picks the kernel's family and the orientation, `gemm_plan` what is staged, `blocking`
the blocks, and `job` writes all that down for the driver.
"""

from ...core.alike import planned_once
from ...core.arrays import FLOAT32
from ...core.bfloat16 import BFLOAT16
from ...core.builder import Builder
from ...core.choices import size_class
from ...core.views import View
from ..epilogue import Epilogue
from ..phases import PRODUCT, Phases
from ..relayout import relayout
from . import addressing, algorithms
from .gemm_plan import gemm_plan
from .job import add_job
from .operands import Operand, format_of, is_column_major


def _key(left: Operand, right: Operand, out: View) -> str:
    """Names the class of shapes that the tuner chooses for."""
    format, sides = format_of(left, right), (left, right)
    types = "".join(["b2" if o.view.dtype == BFLOAT16 else o.view.dtype.str[1:] for o in sides])
    types = format.name if format.is_integer else types + "_paired" * left.rounded
    order = "".join(["P" if o.panels else "K" if o.runs_along_k else "X" for o in sides])
    sizes = "x".join(map(size_class, (left.length, left.view.shape[-1], right.length)))
    return f"product/{types}/{order}{'/turned' * is_column_major(out)}/{sizes}"


@planned_once
def multiply(
    b: Builder, left: Operand, right: Operand, out: View, e: Epilogue, phases: Phases = PRODUCT,
    may_round: bool = False,
) -> None:  # fmt: skip
    """out[..., i, j] = epilogue(sum over k of left[..., i, k] * right[..., j, k])

    With `may_round`, the operands become bfloat16 where that is faster, and subnormals may be lost.
    """
    if not out.nbytes:
        return
    left, right = addressing.readable(b, left, right), addressing.readable(b, right, left)
    target = out if addressing.has_unit_stride(out) else b.temporary(out.shape, out.dtype)
    bias, start = e.bias, e.residual or e.requantisation.start
    bias, start = bias and bias.broadcast(out.shape), start and start.broadcast(out.shape)
    left, c, bias, start = addressing.folded(b, left, right, target, bias, start)
    left, right = algorithms.in_pairs_if_faster(b.choose, left, right, c, may_round)

    key = _key(left, right, c)
    algorithm, cycles = algorithms.chosen(b.choose, key, left, right, c)
    if algorithm.swapped:
        left, right, c, bias, start = right, left, c.mT, bias and bias.mT, start and start.mT
        phases = (phases[1], phases[0], *phases[2:])
    format = format_of(left, right)
    if bias and not (format.is_integer and bias.dtype == FLOAT32):  # that is a layer's own
        bias = addressing.addend(b, bias, c, format)
    # To the float kernels, a bias that is a whole matrix is a residual.
    if bias and all(bias.strides[-2:]) and not format.is_integer:
        bias, start = None, bias
    e = Epilogue(bias, start, *e[2:])
    plan = gemm_plan(b, f"{key}/{algorithm.name}", algorithm.family, left, right, c, e)
    add_job(b, plan, cycles, phases)
    if target is not out:
        relayout(b, target, out)
