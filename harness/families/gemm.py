"""The outer-product kernels, and matmul."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products import cases as product_cases
from ..operators.products.cases import Form, timed
from ..operators.products.draws import Operands, any_operands, either, factor_types, floats, matrix
from ..trial import Case, Trial

FORMS = {
    "f32": Form(product_cases.F32),
    "f16": Form(product_cases.F16),
    "f64": Form(("f8", "f8", "f8")),
    "u8s8": Form(("u1", "i1", "i4"), (0, 0, None)),
}


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(kernel.rows), d.around(4, 9, least=0), d.around(kernel.columns, 2)
    a_type, b_type = factor_types(d, kernel.type)
    a, b = matrix(d, m, k, a_type), matrix(d, k, n, b_type, d.flag())
    return either(d, Operands(a, b, (m, n), 1))


def draw_call(d: Draw) -> Trial:
    return floats(d, any_operands(d, ("f4", "f4", "f4", "f2", "f8")))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("96x256x192", partial(timed, FORMS[kernel.type], (96, 256, 192)))]


standard, sweep = product_cases.standard, product_cases.swept
