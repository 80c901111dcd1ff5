"""The functions of one tensor where no kernel has them: on integers, or between bounds that vary."""

from ..scope import Operation, Scope
from ..tensors import Name
from .base import spell


def clamped(s: Scope, o: Operation, x: Name, low: Name, high: Name) -> Name:
    """A bound may be "". It is one number, of any rank."""
    for type, bound in ("Max", low), ("Min", high):
        if bound in s.constants:
            x = spell(s, o, type, x, s.new_constant(s.number(bound, "bound", 0), s.dtype(x)))
        elif bound:
            x = spell(s, o, type, x, spell(s, o, "Reshape", bound, s.new_constant([], "i8")))
    return x


def negative(s: Scope, o: Operation, x: Name) -> Name:
    """The lowest value is its own negative."""
    return spell(s, o, "Sub", s.new_constant(0, s.dtype(x)), x)


def absolute(s: Scope, o: Operation, x: Name) -> Name:
    return spell(s, o, "Max", x, negative(s, o, x)) if s.dtype(x).kind == "i" else x


def sign(s: Scope, o: Operation, x: Name) -> Name:
    dtype = s.dtype(x)
    return clamped(s, o, x, s.new_constant(-(dtype.kind == "i"), dtype), s.new_constant(1, dtype))
