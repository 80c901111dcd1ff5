"""The kernels of float products that add up scaled rows of a row-major right side."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import timed
from ..operators.products.draws import factors, floats
from ..trial import Case, Trial
from .gemm import FORMS


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.integer(1, 3), d.around(kernel.rows, 3), 1 + d.around(kernel.columns, 2)
    return floats(d, factors(d, kernel.type, m, k, n))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("1x256x1536", partial(timed, FORMS[kernel.type], (1, 256, 1536)))]
