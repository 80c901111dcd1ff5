"""Elementwise kernels on tensors of any type, and the casts between those types."""

from ...core.views import DType
from ...steps import typed
from ...steps.elementwise import Map
from ..scope import Operation, Scope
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
    """`x`, which is not yet an operand, as an operand of this type."""
    source = s.dtype(x)
    if source == target:
        return s.operand(x)
    return s.add(o, Mapped("Cast", typed.cast(source, target)), s.operand(x), dtype=target)
