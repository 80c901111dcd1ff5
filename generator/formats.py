"""The types that a product works in. A product's variant has its format's name as its type."""

from typing import NamedTuple

import numpy as np


def _size(type: str) -> int:
    return 2 if type == "bfloat16" else np.dtype(type).itemsize


class Format(NamedTuple):
    name: str
    left: str  # NumPy's names for the elements of A, of B and of the sums
    right: str
    accumulator: str
    group: int  # values of K that one step takes; in B they lie side by side
    bits: int  # of one value of B
    scale_block: int = 0  # blocks of K that share a scale are multiples of it; 0 if B has no scales

    @property
    def is_integer(self) -> bool:
        return np.dtype(self.accumulator).kind == "i"

    @property
    def is_paired(self) -> bool:
        """Whether B holds bfloat16 in pairs, which only an ISA with `pair_dot` has kernels for."""
        return self.right == "bfloat16" and self.group == 2

    @property
    def left_size(self) -> int:
        return _size(self.left)

    @property
    def sum_size(self) -> int:
        return _size(self.accumulator)

    @property
    def step_size(self) -> int:
        """The bytes that one column of B holds for one step of K."""
        return self.group * self.bits // 8


F32 = Format("f32", "float32", "float32", "float32", 1, 32)
F16 = Format("f16", "float32", "float16", "float32", 1, 16)
F64 = Format("f64", "float64", "float64", "float64", 1, 64)
U8S8 = Format("u8s8", "uint8", "int8", "int32", 4, 8)
BF16 = Format("bf16", "float32", "bfloat16", "float32", 1, 16)
BF16BF16 = Format("bf16bf16", "bfloat16", "bfloat16", "float32", 2, 16)
# Weights that were packed for BF16BF16 must also serve an A that may not be rounded.
BF16X2 = Format("bf16x2", "float32", "bfloat16", "float32", 2, 16)
# Block weights, times floats or times runs of int8. A step is one word of 32 bits.
BLOCKWISE = tuple(
    Format(f"{prefix}q{bits}", left, "uint8", "float32", 32 // bits, bits, 16)
    for prefix, left in (("", "float32"), ("s8", "int8"))
    for bits in (4, 8)
)
FORMATS = (F32, F16, F64, U8S8, BF16, BF16BF16, BF16X2, *BLOCKWISE)
