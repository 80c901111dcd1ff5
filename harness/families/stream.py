"""The kernels of 8-bit products that stream a row-major right side."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import timed
from ..operators.products.draws import Operands, either, factor_types, matrix
from ..trial import Case, Trial
from .gemm import FORMS


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(kernel.rows), d.around(4, 20), d.around(kernel.columns, 2)
    a_type, b_type = factor_types(d, kernel.type)
    return either(d, Operands(matrix(d, m, k, a_type), matrix(d, k, n, b_type), (m, n), 1))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("5x256x256", partial(timed, FORMS["u8s8"], (5, 256, 256)))]
