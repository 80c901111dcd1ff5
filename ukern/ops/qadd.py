"""ukern.qadd"""

from typing import Any

from ..calls import CallBuilder, call
from ..core.arrays import INT8, UINT8, Array, as_quantised
from ..core.views import View, broadcast_shape
from ..quant import Clamp, Quant, check_clamp, check_quant
from ..repeats import repeatable
from ..steps import maps
from ..steps.elementwise import elementwise

Quants = tuple[Quant, Quant, Quant]
QUANTS = "a_quant", "b_quant", "out_quant"


@repeatable
def qadd(
    a: Any,
    b: Any,
    a_quant: Quant,
    b_quant: Quant,
    out_quant: Quant,
    *,
    clamp: tuple[int, int] | None = None,
    out: Any = None,
    threads: int | None = None,
) -> Array:
    """The sum of two uint8 or two int8 arrays, broadcast, in the quantisation `out_quant`.

    The result is within 0.6 of the real sum, clamped to `clamp` (in stored values).
    """
    quants = tuple(map(check_quant, (a_quant, b_quant, out_quant), QUANTS))
    inputs = as_quantised(a, "a", b), as_quantised(b, "b", a)
    result: Array = call(_compile, (quants, check_clamp(clamp)), inputs, out, threads)
    return result


def _compile(builder: CallBuilder, quants: Quants, clamp: Clamp, a: View, b: View) -> None:
    if a.dtype not in (UINT8, INT8) or b.dtype != a.dtype:
        raise TypeError(f"a and b must both be uint8 or both int8, not {a.dtype} and {b.dtype}")
    for name, quant in zip(QUANTS, quants, strict=True):
        quant.check(name, a.dtype)
    shape = broadcast_shape(a.shape, b.shape)
    if shape is None:
        raise ValueError(f"a and b must broadcast, but have shapes {a.shape} and {b.shape}")
    builder.elementwise = True
    operation = maps.qadd(a.dtype, *quants, clamp, keeps_ties=True)
    elementwise(builder, operation, builder.output(shape, a.dtype), a, b)
