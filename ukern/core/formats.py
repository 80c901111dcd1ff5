"""The types that products work in, as the generator lists them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._native import ffi, lib
from .bfloat16 import BFLOAT16
from .views import DType, round_up


class Format(NamedTuple):
    name: str  # the type of its variants
    left: DType
    right: DType
    accumulator: DType
    group: int  # values of K that one step takes; in B they lie side by side
    bits: int  # of one value of B
    scale_block: int  # blocks of K that share a scale are multiples of it; 0 if B has no scales
    is_integer: bool

    @property
    def is_paired(self) -> bool:
        """Whether B holds bfloat16 in pairs."""
        return self.group == 2

    @property
    def step_bytes(self) -> int:
        """What one column of B holds for one step of K."""
        return self.group * self.bits // 8

    def steps(self, k: int) -> int:
        return -(-k // self.group)

    def padded(self, k: int) -> int:
        """The depth in whole groups."""
        return round_up(k, self.group)


@cache
def formats() -> dict[str, Format]:
    found = {}
    for row in lib.uk_formats[0 : lib.uk_format_count]:
        name, *types, group, bits, block = ffi.string(row).decode().split(", ")
        left, right, sums = (BFLOAT16 if t == "bfloat16" else np.dtype(t) for t in types)
        sizes = int(group), int(bits), int(block)
        found[name] = Format(name, left, right, sums, *sizes, sums.kind == "i")
    return found


def _holds(wanted: DType, given: DType) -> bool:
    """Floats may widen. Integers may change their sign, which moves their zero point."""
    if BFLOAT16 in (wanted, given):
        return wanted == given or (wanted.kind == "f" and wanted.itemsize > 2)
    if wanted.kind == "f":
        return given.kind == "f" and given.itemsize <= wanted.itemsize
    return given.kind != "f" and given.itemsize == wanted.itemsize


@cache
def format_for(left: DType, right: DType) -> Format:
    """The narrowest one that takes both types without loss, and that every ISA has."""
    fitting = [f for f in formats().values() if _holds(f.left, left) and _holds(f.right, right)]
    return min((f for f in fitting if not (f.is_paired or f.scale_block)), key=lambda f: f.bits)


def rounded_format() -> Format:
    """Both operands in bfloat16. Its kernels flush subnormals."""
    return formats()["bf16bf16"]


def widening_format() -> Format:
    """The same pairs in B, but summed exactly with a float32 A."""
    return formats()["bf16x2"]
