"""What an operator needs to know besides its inputs and attributes."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.views import DType
from ..bounds import Budget


class Context(NamedTuple):
    opset: int
    dtype: DType  # of the result, to which whatever an operator returns is cast
    outputs: int
    what: str  # names the result in errors
    budget: Budget

    def check_room(self, shape: Sequence[int]) -> None:
        """An operator whose result can outgrow its inputs calls this before it allocates."""
        self.budget.check(self.what, shape, self.dtype.itemsize)
