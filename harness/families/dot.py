"""The dot-product kernels."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import timed
from ..operators.products.draws import either, factors
from ..trial import Case, Trial
from .gemm import FORMS


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, n = d.around(kernel.rows), d.around(kernel.columns)
    k = d.around(64 // kernel.element_size, 2, least=0)
    return either(d, factors(d, kernel.type, m, k, n, turned=True))


def cases(kernel: Kernel) -> list[Case]:
    form = FORMS[kernel.type]._replace(turned="b")
    return [Case(f"{m}x512x128", partial(timed, form, (m, 512, 128))) for m in (1, 8)]
