"""ONNX operators in NumPy, for what depends only on constants and shapes.

Each is a function of a `Context`, the node's inputs (None where one is left out) and its attributes
by name, so a parameter that a later opset turned from attribute to input is one argument. Their time
is in proportion to their inputs and results, products aside, so the budget bounds it too.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.views import DType
from ..bounds import Budget
from . import casts, elementwise, indexing, layout, reductions
from .context import Context

OPERATORS: dict[str, Callable[..., Any]] = {
    **casts.OPERATORS,
    **elementwise.OPERATORS,
    **indexing.OPERATORS,
    **layout.OPERATORS,
    **reductions.OPERATORS,
}


class Fold(NamedTuple):
    """A node, ready to be evaluated when the model loads or whenever it is planned."""

    op: str
    opset: int
    attrs: Mapping[str, Any]
    present: tuple[bool, ...]  # whether each input is given
    outputs: int
    dtype: DType  # of the outputs
    label: str

    def __call__(self, values: Sequence[Array], budget: Budget) -> list[Array]:
        """The outputs, from the inputs that are given. They may be views of those."""
        what, given = f"the result of {self.label!r}", iter(values)
        inputs = [next(given) if present else None for present in self.present]
        context = Context(self.opset, self.dtype, self.outputs, what, budget)
        try:
            with np.errstate(all="ignore"):
                made = OPERATORS[self.op](context, *inputs, **self.attrs)
                results = [
                    np.asarray(y, self.dtype) for y in (made if type(made) is list else [made])
                ]
        except (IndexError, OverflowError, TypeError) as error:  # NumPy's, for bad inputs
            raise ValueError(f"it cannot be evaluated: {error}") from None
        for result in results:
            budget.spend(what, result.shape, result.itemsize)
        return results
