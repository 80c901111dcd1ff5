"""The shapes of np.matmul, which matmul and qmatmul share."""

from typing import Any, NamedTuple

import numpy as np

from ..calls import CallBuilder
from ..core.arrays import Array, as_array, as_quantised, native
from ..core.bfloat16 import planned_dtype
from ..core.views import DType, Shape, View, broadcast_shape
from ..quant import Quant
from ..steps.products.codes import BlockLayout
from ..steps.products.operands import Operand
from .pack import Packed, Packing

Packings = tuple[Packing | None, Packing | None]  # of a and b


def operand(value: Any, name: str, quantised: bool = False) -> tuple[Array, Packing | None]:
    if type(value) is np.ndarray:
        return value, None
    if not isinstance(value, Packed):
        if quantised:
            return as_quantised(value, name), None
        return as_array(value, name, takes_bfloat16=True), None
    side = "left" if name == "a" else "right"
    if value.side != side:
        raise ValueError(f'{name} was packed as the {value.side} side; pack it with side="{side}"')
    return value.data, value.packing


def planned(view: View) -> View:
    """A user's array as planners know it."""
    return view._replace(dtype=planned_dtype(view.dtype))


class Side(NamedTuple):
    view: View
    packing: Packing | None

    @property
    def shape(self) -> Shape:
        return (self.packing or self.view).shape

    @property
    def dtype(self) -> DType:
        return native((self.packing or self.view).dtype)

    @property
    def blocks(self) -> BlockLayout | None:
        """If it was quantised as it was packed."""
        layout = self.packing and self.packing.layout
        return layout if isinstance(layout, BlockLayout) else None

    def operand(self, right: bool, quant: Quant | None = None) -> Operand:
        if self.packing:
            return self.packing.operand(self.view, quant)
        view = planned(self.view)
        if len(view.shape) == 1:
            return Operand(view.as_strided((1, *view.shape), (0, *view.strides)), quant=quant)
        return Operand(view.mT if right else view, quant=quant)


def result_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"a and b must be vectors or matrices, not of shapes {a} and {b}")
    depth = b[-2] if len(b) > 1 else b[0]
    if a[-1] != depth:
        raise ValueError(
            f"a of shape {a} has {a[-1]} columns, but b of shape {b} has {depth} rows; "
            "they must be equal (is one of them transposed?)"
        )
    batch = broadcast_shape(a[:-2], b[:-2])
    if batch is None:
        raise ValueError(f"the batches of a and b must broadcast, but the shapes are {a} and {b}")
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def result(
    builder: CallBuilder, a: Shape, b: Shape, dtype: DType, bias: View | None
) -> tuple[View, View | None]:
    """The output and the bias as stacks of matrices, even where an operand is a vector."""
    shape = result_shape(a, b)
    builder.scalar = True
    if bias:
        sides = zip(bias.shape[::-1], shape[::-1], strict=False)
        if len(bias.shape) > len(shape) or any(n not in (1, wanted) for n, wanted in sides):
            raise ValueError(
                f"bias has shape {bias.shape}, which does not broadcast to the result's {shape}"
            )

    def matrices(view: View) -> View:
        if len(b) == 1:
            view = view.with_axis(len(view.shape))
        if len(a) == 1:
            view = view.as_strided((*view.shape, 1), (*view.strides, 0)).mT
        return planned(view)

    return matrices(builder.output(shape, dtype)), bias and matrices(bias.broadcast(shape))
