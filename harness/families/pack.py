"""The kernels that lay out blocks of a product. They are timed within a product of one row."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import F32, Form, timed
from ..operators.products.draws import (
    BYTES,
    RESULTS,
    Operands,
    factor_types,
    floats,
    integers,
    matrix,
)
from ..operators.products.references import trial
from ..trial import Case, Trial

FORMS = {
    "panels": Form(F32),
    "groups": Form(("u1", "u1", "i4"), (3, 128, None)),
    "rows": Form(("u1", "u1", "i4"), (3, 128, None), turned="b"),
}


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(8, least=2), d.around(kernel.rows, least=2), d.around(64, 2, least=2)
    if kernel.strategy == "panels":
        a_type, b_type = factor_types(d, d.choice(("f32", "f16", "f64")))
        return floats(d, Operands(matrix(d, m, k, a_type), matrix(d, k, n, b_type), (m, n), 1))
    if kernel.strategy == "groups":
        a, b = matrix(d, m, k, d.choice(BYTES)), matrix(d, k, n, d.choice(BYTES))
        return integers(d, Operands(a, b, (m, n), 1), d.choice(RESULTS))
    # With these zero points, each flow needs the sums of both factors.
    k = d.around(kernel.columns, 2)
    a, b = matrix(d, m, k, d.choice(BYTES)), matrix(d, k, n, d.choice(BYTES), turned=True)
    return trial(a, b, d.array((m, n), "i4", 1), (d.integer(1, 127), d.integer(1, 127), None))


def cases(kernel: Kernel) -> list[Case]:
    return [
        Case(f"2x256x256_{kernel.strategy}", partial(timed, FORMS[kernel.strategy], (2, 256, 256)))
    ]
