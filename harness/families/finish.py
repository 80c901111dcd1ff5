"""The output stages of 8-bit products, and qmatmul."""

from functools import partial

from ukern import FixedPoint, Quant
from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import Form, timed
from ..operators.products.draws import BYTES, RESULTS, any_operands, byte_factors, integers
from ..trial import Case, Trial

FORMS = {
    "s32": Form(("u1", "i1", "i4"), (3, 5, None), "right"),
    "f32": Form(("u1", "i1", "f4"), (Quant(0.1, 3), 0, None), "right"),
    "u8": Form(("u1", "i1", "u1"), (Quant(0.1, 3), 0, Quant(20, 128)), "right"),
    "fixed": Form(("u1", "i1", "u1"), (3, 0, FixedPoint(2**30, 7, 128)), "right"),
}


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(kernel.rows, 1), d.integer(1, 20), d.around(kernel.columns, 2)
    return integers(d, byte_factors(d, m, k, n), kernel.strategy or kernel.type)


def draw_call(d: Draw) -> Trial:
    return integers(d, any_operands(d, BYTES), d.choice(RESULTS))


def cases(kernel: Kernel) -> list[Case]:
    result = kernel.strategy or kernel.type
    return [Case(f"64x8x256_{result}", partial(timed, FORMS[result], (64, 8, 256)))]
