"""The outer-product kernels, and matmul."""

from functools import partial

import ukern
from ukern.core.kernels import Kernel

from ..bfloat16 import BF16
from ..draws import Draw
from ..operators.products import cases as product_cases
from ..operators.products.cases import Form, timed
from ..operators.products.draws import Operands, any_operands, either, factor_types, floats, matrix
from ..trial import Case, Trial

FORMS = {
    "f32": Form(product_cases.F32),
    "f16": Form(product_cases.F16),
    "f64": Form(("f8", "f8", "f8")),
    "bf16": Form(("f4", BF16, "f4")),
    "bf16bf16": Form((BF16, BF16, "f4"), may_round=True),
    "bf16x2": Form(("f4", BF16, "f4"), packed="right"),
    "u8s8": Form(("u1", "i1", "i4"), (0, 0, None)),
}


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(kernel.rows), d.around(4, 9, least=0), d.around(kernel.columns, 2)
    a_type, b_type = factor_types(d, kernel.type)
    if packed := FORMS[kernel.type].packed:  # as one panel of the kernel's width
        n = kernel.columns - d.integer(0, 11)
    a, b = matrix(d, m, k, a_type), matrix(d, k, n, b_type, d.flag())
    may_round = FORMS[kernel.type].may_round and (a.dtype != b.dtype or a.dtype != BF16 or d.flag())
    return either(d, Operands(a, ukern.pack(b) if packed else b, (m, n), 1, may_round))


def draw_call(d: Draw) -> Trial:
    if d.integer(0, 2) == 2:
        operands = any_operands(d, (BF16, BF16, BF16, BF16, "f4", "f4", "f4", "f2", "f8"))
        return floats(d, operands._replace(may_round=d.flag()))
    return floats(d, any_operands(d, ("f4", "f4", "f4", "f2", "f8")))


def cases(kernel: Kernel) -> list[Case]:
    form = FORMS[kernel.type]
    n = kernel.columns if form.packed else 192
    return [Case(f"96x256x{n}", partial(timed, form, (96, 256, n)))]


standard, sweep = product_cases.standard, product_cases.swept
