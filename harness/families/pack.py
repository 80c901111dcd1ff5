"""The kernels that lay out blocks of a product. They are timed within a product of one row."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import ALL_BF16, F32, Form, timed
from ..operators.products.draws import RESULTS, byte_factors, factors, floats, integers
from ..operators.products.references import trial
from ..trial import Case, Trial

FORMS = {
    "panels": Form(F32),
    "pairs": ALL_BF16,
    "groups": Form(("u1", "u1", "i4"), (3, 128, None)),
    "rows": Form(("u1", "u1", "i4"), (3, 128, None), turned="b"),
}


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(8, least=2), d.around(kernel.rows, least=2), d.around(64, 2, least=2)
    if kernel.strategy == "panels":
        return floats(d, factors(d, d.choice(("f32", "f16", "f64", "bf16")), m, k, n))
    if kernel.strategy == "pairs":
        return floats(d, factors(d, "bf16bf16", m, k, n))
    if kernel.strategy == "groups":
        return integers(d, byte_factors(d, m, k, n), d.choice(RESULTS))
    # With these zero points, each flow needs the sums of both factors.
    a, b, *_ = byte_factors(d, m, d.around(kernel.columns, 2), n, turned=True)
    return trial(a, b, d.array((m, n), "i4", 1), (d.integer(1, 127), d.integer(1, 127), None))


def cases(kernel: Kernel) -> list[Case]:
    form = FORMS[kernel.strategy]
    return [Case(f"2x256x256_{kernel.strategy}", partial(timed, form, (2, 256, 256)))]
