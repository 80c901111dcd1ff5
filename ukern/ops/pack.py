"""ukern.pack"""

import operator
from typing import Any, NamedTuple

import numpy as np

import ukern

from ..core.arrays import FLOAT16, FLOAT32, FLOAT64, INT8, UINT8, Array, as_quantised, native
from ..core.bfloat16 import BFLOAT16, has_tiny, is_bfloat16, planned_dtype
from ..core.choices import Chooser, Decision
from ..core.formats import format_for, rounded_format
from ..core.views import DType, Shape, View, round_up
from ..quant import Quant
from ..steps.products.codes import BITS, BLOCK_UNIT, BlockLayout, Codes, packed_codes, quantised
from ..steps.products.operands import Operand
from ..steps.products.tiles import right_panels
from ..steps.products.weights import Layout, converted, packed, unpacked

TYPES = (FLOAT16, FLOAT32, FLOAT64, UINT8, INT8)
LARGEST_QUANTISED = 1e38  # so that a block's range fits float32


class Packing(NamedTuple):
    """All that planning needs to know of packed weights."""

    layout: Layout | BlockLayout  # with the latter, the data has a row for each matrix
    shape: Shape  # of the plain array
    dtype: DType
    has_tiny: bool = False  # as Operand has it

    def operand(self, data: View, quant: Quant | None = None) -> Operand:
        assert isinstance(self.layout, Layout), "block weights have a planner of their own"
        operand = self.layout.operand(data)
        if quant and self.layout.dtype != self.dtype:
            moved = 128 if self.dtype == INT8 else -128
            quant = Quant(quant.scales, quant.zero_points + moved)
        return operand._replace(quant=quant, has_tiny=self.has_tiny)


def _plain(weights: Any, side: str) -> Array:
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    plain = as_quantised(weights, "b", takes_bfloat16=True)
    if (dtype := native(plain.dtype)) not in TYPES and not is_bfloat16(dtype):
        raise TypeError(
            f"b must be float16, bfloat16, float32, float64, uint8 or int8, not {dtype}"
        )
    if not plain.ndim:
        raise ValueError("b must be a vector, a matrix or a stack of them, not a scalar")
    return plain


def _rows(plain: Array, side: str) -> Array:
    """With K as the last axis."""
    plain = plain.view(planned_dtype(plain.dtype))
    return plain[None] if plain.ndim == 1 else plain if side == "left" else plain.mT


class Packed:
    """A copy of one operand of matmul or qmatmul, laid out for this CPU's kernels."""

    __slots__ = ("_packing", "_ukern_key", "decisions")

    def __init__(self, weights: Any, side: str) -> None:
        plain = _plain(weights, side)
        dtype, rows = native(plain.dtype), _rows(plain, side)
        count, k = rows.shape[-2:]
        chooser, panels = Chooser(), None
        if side == "right":
            stored = planned_dtype(dtype)
            paired = stored == BFLOAT16 and chooser.target.has_pairs
            format = rounded_format() if paired else format_for(stored, stored)
            panels = right_panels(chooser, format, count, k)
        layout, data = packed(rows, panels)
        tiny = layout.format.is_paired and has_tiny(data.view(BFLOAT16))
        self._hold(data, side, Packing(layout, plain.shape, dtype, tiny), chooser.decisions)

    def _hold(self, data: Array, side: str, packing: Packing, decisions: list[Decision]) -> None:
        self._packing, self.decisions = packing, decisions
        # What C tells arguments apart by. Weights of one packing share their calls' programs.
        self._ukern_key = data, side, repr(packing)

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
        """The array that was packed; or of quantised weights, the float32 values that they stand for."""
        layout = self.packing.layout
        if isinstance(layout, BlockLayout):
            matrices = np.array([layout.unpack(row).real() for row in self.data], FLOAT32)
            rows = matrices.reshape(len(self.data), layout.n, layout.k)
        else:
            rows = unpacked(layout, self.data, planned_dtype(self.dtype)).view(self.dtype)
        return (rows if self.side == "left" else rows.mT).reshape(self.shape)

    # NumPy then leaves `array @ packed` to __rmatmul__.
    __array_ufunc__ = None

    def __matmul__(self, b: Any) -> Array:
        return ukern.matmul(self, b)

    def __rmatmul__(self, a: Any) -> Array:
        return ukern.matmul(a, self)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        if isinstance(layout := self.packing.layout, BlockLayout):
            return in_blocks, (list(map(layout.unpack, self.data)), layout, self.shape, self.side)
        return Packed, (self.unpack(), self.side)

    def __repr__(self) -> str:
        layout, held = self.packing.layout, str(self.dtype)
        if isinstance(layout, BlockLayout):
            held = f"{layout.bits} bits in blocks of {layout.block}"
        return f"<ukern packed {self.side} side: {self.shape} {held}>"


def in_blocks(matrices: list[Codes], layout: BlockLayout, shape: Shape, side: str) -> Packed:
    """Of weights that are quantised already."""
    result = Packed.__new__(Packed)
    result._hold(packed_codes(matrices), side, Packing(layout, shape, FLOAT32), [])
    return result


def _integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    return operator.index(value)


def _quantise(plain: Array, side: str, bits: int, block: int) -> Packed:
    rows = _rows(plain, side)
    if rows.dtype in (UINT8, INT8):
        raise TypeError(f"bits quantises floats, but b is {rows.dtype}")
    rows = converted(rows, FLOAT32) if rows.itemsize == 2 else rows
    if not max(-float(rows.min(initial=0)), float(rows.max(initial=0))) <= LARGEST_QUANTISED:
        raise ValueError(f"b must be finite, and within ±{LARGEST_QUANTISED:g}, to be quantised")
    *batch, n, k = rows.shape
    block = min(block, round_up(max(k, 1), 2 * BLOCK_UNIT))  # the rest would be padding
    matrices = [quantised(rows[index], bits, block) for index in np.ndindex(*batch)]
    return in_blocks(matrices, BlockLayout(n, k, bits, block, 1), plain.shape, side)


def pack(b: Any, side: str = "right", *, bits: int | None = None, block: int = 32) -> Packed:
    """Lays out weights once, to stand in for that side's operand in matmul and qmatmul.

    `bits=8` or `4` quantises floats for matmul, with a scale and a zero point for each `block` values of K.
    """
    if (block := _integer(block, "block")) < 1 or block % BLOCK_UNIT:
        raise ValueError(f"block must be a positive multiple of {BLOCK_UNIT}, not {block}")
    if bits is None:
        return Packed(b, side)
    if (bits := _integer(bits, "bits")) not in BITS:
        raise ValueError(f"bits must be 4, 8 or None, not {bits}")
    return _quantise(_plain(b, side), side, bits, block)
