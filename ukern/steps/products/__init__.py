"""Plans matrix products. M and N count the result's rows and columns; K is the depth of the sums."""

from ...core.program import Builder
from ...core.views import View
from ...quant import Clamp
from .factors import Epilogue, Factor
from .job import multiply


def product(
    b: Builder, a: View, w: View, out: View, bias: View | None = None, clamp: Clamp = None
) -> None:
    """out = clamp(a @ w + bias), for float views of rank 2 or more."""
    multiply(b, Factor(a), Factor(w.mT), out, Epilogue(bias, clamp=clamp))
