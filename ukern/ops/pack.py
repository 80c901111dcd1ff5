"""ukern.pack"""

from typing import Any, NamedTuple

import ukern

from ..core.arrays import FLOAT16, FLOAT32, FLOAT64, INT8, UINT8, Array, as_quantised, native
from ..core.bfloat16 import BFLOAT16, has_tiny, is_bfloat16, planned_dtype
from ..core.choices import Chooser
from ..core.formats import format_for, rounded_format
from ..core.views import DType, Shape, View
from ..quant import Quant
from ..steps.products.operands import Operand
from ..steps.products.tiles import panels_for
from ..steps.products.weights import Layout, packed, unpacked

TYPES = (FLOAT16, FLOAT32, FLOAT64, UINT8, INT8)


class Packing(NamedTuple):
    """All that planning needs to know of packed weights."""

    layout: Layout
    shape: Shape  # of the plain array
    dtype: DType
    has_tiny: bool  # as Operand has it

    def operand(self, data: View, quant: Quant | None = None) -> Operand:
        operand = self.layout.operand(data)
        if quant and self.layout.dtype != self.dtype:
            moved = 128 if self.dtype == INT8 else -128
            quant = Quant(quant.scales, quant.zero_points + moved)
        return operand._replace(quant=quant, has_tiny=self.has_tiny)


class Packed:
    """A copy of one operand of matmul or qmatmul, laid out for this CPU's kernels."""

    __slots__ = ("_packing", "_ukern_key", "decisions")

    def __init__(self, weights: Any, side: str) -> None:
        if not isinstance(side, str) or side not in ("left", "right"):
            raise ValueError(f'side must be "left" or "right", not {side!r}')
        plain = as_quantised(weights, "b", takes_bfloat16=True)
        dtype = native(plain.dtype)
        if dtype not in TYPES and not is_bfloat16(dtype):
            raise TypeError(
                f"b must be float16, bfloat16, float32, float64, uint8 or int8, not {dtype}"
            )
        plain = plain.view(planned_dtype(plain.dtype))
        if not plain.ndim:
            raise ValueError("b must be a vector, a matrix or a stack of them, not a scalar")
        rows = plain[None] if plain.ndim == 1 else plain if side == "left" else plain.mT
        count, k = rows.shape[-2:]
        chooser, panels = Chooser(), None
        costs = chooser.target.costs
        many = count > costs.unpanelled_columns or (count > 1 and k < costs.unpanelled_depth)
        if side == "right" and many:
            stored = planned_dtype(dtype)
            paired = stored == BFLOAT16 and chooser.target.has_pairs
            format = rounded_format() if paired else format_for(stored, stored)
            panels = panels_for(chooser, "product", format, count, k)
        layout, data = packed(rows, panels)
        tiny = layout.format.is_paired and has_tiny(data.view(BFLOAT16))
        self._packing, self.decisions = Packing(layout, plain.shape, dtype, tiny), chooser.decisions
        # What C tells arguments apart by. Weights of one packing share their calls' programs.
        self._ukern_key = data, side, repr(self._packing)

    @property
    def data(self) -> Array:
        return self._ukern_key[0]

    @property
    def side(self) -> str:
        return self._ukern_key[1]

    @property
    def packing(self) -> Packing:
        return self._packing

    @property
    def shape(self) -> Shape:
        return self.packing.shape

    @property
    def dtype(self) -> DType:
        return self.packing.dtype

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    def unpack(self) -> Array:
        """The array that was packed."""
        rows = unpacked(self.packing.layout, self.data, planned_dtype(self.dtype)).view(self.dtype)
        return (rows if self.side == "left" else rows.mT).reshape(self.shape)

    # NumPy then leaves `array @ packed` to __rmatmul__.
    __array_ufunc__ = None

    def __matmul__(self, b: Any) -> Array:
        return ukern.matmul(self, b)

    def __rmatmul__(self, a: Any) -> Array:
        return ukern.matmul(a, self)

    def __reduce__(self) -> tuple[type, tuple[Array, str]]:
        return Packed, (self.unpack(), self.side)

    def __repr__(self) -> str:
        return f"<ukern packed {self.side} side: {self.shape} {self.dtype}>"


def pack(b: Any, side: str = "right") -> Packed:
    """Lays out weights once, to stand in for that side's operand in matmul and qmatmul."""
    return Packed(b, side)
