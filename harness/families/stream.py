"""The kernels of 8-bit products that stream a row-major right side."""

from functools import partial

from ukern.core.kernels import Kernel

from ..draws import Draw
from ..operators.products.cases import timed
from ..operators.products.draws import either, factors
from ..trial import Case, Trial
from .gemm import FORMS


def draw(d: Draw, kernel: Kernel) -> Trial:
    m, k, n = d.around(kernel.rows), d.around(4, 20), d.around(kernel.columns, 2)
    return either(d, factors(d, kernel.type, m, k, n))


def cases(kernel: Kernel) -> list[Case]:
    return [Case("5x256x256", partial(timed, FORMS["u8s8"], (5, 256, 256)))]
