"""The kernels of float products that add up scaled rows of a row-major right side."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import timed
from ..operators.products.draws import Operands, factor_types, floats, matrix
from ..trial import Case, Trial
from .gemm import FORMS


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.integer(1, 3), d.around(kernel.rows, 3), 1 + d.around(kernel.columns, 2)
    a_type, b_type = factor_types(d, kernel.type)
    return floats(d, Operands(matrix(d, m, k, a_type), matrix(d, k, n, b_type), (m, n), 1))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("1x256x1536", partial(timed, FORMS[kernel.type], (1, 256, 1536)))]
