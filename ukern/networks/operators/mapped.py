"""Elementwise kernels on tensors of any type, and the casts between those types."""

from ...core.arrays import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from ...core.target import host
from ...core.views import DType
from ...steps import typed
from ...steps.elementwise import Map
from ..scope import Names, Operation, Scope, Unknown
from ..tensors import Name
from .base import Elementwise


class Mapped(Elementwise):
    """A kernel that runs alone. It has no `evaluate`, so no table or pattern of floats takes it in."""

    title: str
    operation: Map
    takes = None

    @property
    def name(self) -> str:
        return self.title

    def kernel(self) -> Map:
        return self.operation


def cast(s: Scope, o: Operation, x: Name, target: DType) -> Name:
    """`x` as an operand of this type, which is not a float of 16 bits."""
    source = s.dtype(x)
    if source == target:
        return s.operand(x)
    return s.add(o, Mapped("Cast", typed.cast(source, target)), s.operand(x), dtype=target)


def narrowed(s: Scope, o: Operation, x: Name, half: DType) -> Name:
    """`x` in 16 bits, which only `widened` or the model's caller can read."""
    x = x if s.dtype(x) == FLOAT64 and half == FLOAT16 else cast(s, o, x, FLOAT32)
    return s.add(o, Mapped("Cast", typed.cast(s.dtype(x), half)), s.operand(x), dtype=half)


def widened(s: Scope, o: Operation, x: Name) -> Name:
    """A tensor that truly has 16 bits as the float32 that stands for it."""
    y = s.add(o, Mapped("Cast", typed.cast(s.file_type(x), FLOAT32)), x)
    s.narrow_like([y], [x])
    return y


def common_type(s: Scope, names: Names) -> DType:
    """That of operands which must all have one."""
    if not s.refused.isdisjoint(names):
        raise Unknown
    if len(found := dict.fromkeys(map(s.dtype, names))) != 1:
        raise ValueError(f"its inputs must have one type, not {' and '.join(map(str, found))}")
    return s.dtype(names[0])


def working_type(dtype: DType) -> DType:
    """A type that holds these values, and has kernels for arithmetic."""
    return INT32 if dtype.itemsize < 4 else INT64 if dtype == "u4" else dtype


def binary(s: Scope, o: Operation, operation: str, a: Name, b: Name) -> Name:
    """An operation of `typed.binary`. Types that have no kernel for it pass through a wider one."""
    dtype, compares = common_type(s, (a, b)), operation in ("equal", "less", "lessequal")
    inner = dtype if dtype == BOOL and not compares else working_type(dtype)
    if dtype == FLOAT32 and not compares:
        inner = FLOAT64
    kernel = typed.binary(operation, inner)
    if not host().usable(*kernel[:3]):
        raise ValueError(f"the type {dtype} is not supported")
    op, inputs = Mapped(f"{dtype} {o.type}", kernel), [cast(s, o, x, inner) for x in (a, b)]
    y = s.add(o, op, *inputs, dtype=BOOL if compares else inner)
    return y if compares else cast(s, o, y, dtype)
