"""Comparisons, tests of floats, logic, the bitwise operators and Where."""

from functools import reduce
from typing import Any

import numpy as np

from ...core.arrays import BOOL, INT32, INT64, Array
from ...steps import typed
from ..bounds import MAX_RANK
from ..nodes import Context
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import broadcast
from .base import Function, OnnxOperator, Tabulated, spell
from .mapped import Mapped, binary, cast, common_type, working_type
from .numbers import wide

RELATIONS = {
    "And": Function(np.logical_and, "and"),
    "BitwiseAnd": Function(np.bitwise_and, "and"),
    "BitwiseOr": Function(np.bitwise_or, "or"),
    "BitwiseXor": Function(np.bitwise_xor, "xor"),
    "Equal": Function(np.equal, "equal"),
    "Greater": Function(np.greater, "less"),
    "GreaterOrEqual": Function(np.greater_equal, "lessequal"),
    "Less": Function(np.less, "less"),
    "LessOrEqual": Function(np.less_equal, "lessequal"),
    "Or": Function(np.logical_or, "or"),
    "Xor": Function(np.logical_xor, "xor"),
}


class Relation(Tabulated, reads=" ".join(RELATIONS)):
    rows = RELATIONS

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        a, b = o.inputs[::-1] if o.type.startswith("Greater") else o.inputs
        return binary(s, o, str(cls.rows[o.type].kernel), a, b)

    def on_sizes(self, c: Context, a: Array, b: Array) -> Any:
        """Only those of shapes: a comparison with many numbers would split the class at each."""
        return self.evaluate(c, a, b) if max(a.size, b.size) <= MAX_RANK else None


class BitShift(OnnxOperator, reads="BitShift"):
    direction: str

    def __post_init__(self) -> None:
        if self.direction not in ("LEFT", "RIGHT"):
            raise ValueError(f"direction must be 'LEFT' or 'RIGHT', not {self.direction!r}")

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return binary(s, o, cls.parse(o).direction.lower(), *o.inputs)

    def evaluate(self, c: Context, x: Array, count: Array) -> Any:
        c.check_room(broadcast(x.shape, count.shape))
        return x << count if self.direction == "LEFT" else x >> count


class Not(OnnxOperator, reads="Not BitwiseNot"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        ones = np.array(-1).astype(common_type(s, o.inputs))
        return binary(s, o, "xor", o.input(0), s.new_constant(ones))

    def evaluate(self, c: Context, x: Array) -> Any:
        return ~x


class IsNaN(OnnxOperator, reads="IsNaN"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return spell(s, o, "Not", binary(s, o, "equal", o.input(0), o.input(0)))

    def evaluate(self, c: Context, x: Array) -> Any:
        return np.isnan(x)


class IsInf(OnnxOperator, reads="IsInf"):
    detect_negative: int = 1
    detect_positive: int = 1

    @property
    def sought(self) -> list[float]:
        """Nothing equals NaN."""
        ends = (-np.inf, self.detect_negative), (np.inf, self.detect_positive)
        return [end for end, wanted in ends if wanted] or [np.nan]

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        ends = [s.new_constant(end, common_type(s, o.inputs)) for end in cls.parse(o).sought]
        found = [binary(s, o, "equal", o.input(0), end) for end in ends]
        return reduce(lambda a, b: binary(s, o, "or", a, b), found)

    def evaluate(self, c: Context, x: Array) -> Any:
        return np.isin(wide(x), self.sought)


class Where(OnnxOperator, reads="Where"):
    """One pass if a branch is a single number. Else each is kept among zeros, and their bits merge."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        mask, branches = s.operand(o.input(0), BOOL), {True: o.input(1), False: o.input(2)}
        dtype = common_type(s, o.inputs[1:])
        inner = working_type(dtype)

        def kept(side: bool, fill: Any) -> Name:
            op = Mapped("Where", typed.select(side, inner.type(fill)))
            return s.add(o, op, mask, cast(s, o, branches[side], inner), dtype=inner)

        for side, name in branches.items():
            if name in s.constants and not s.constants[name].shape:
                return cast(s, o, kept(not side, s.constant(name, "branch")), dtype)
        merge = Mapped("Where", typed.binary("or", INT32 if inner.itemsize == 4 else INT64))
        return cast(s, o, s.add(o, merge, kept(True, 0), kept(False, 0), dtype=inner), dtype)

    def evaluate(self, c: Context, mask: Array, x: Array, y: Array) -> Any:
        c.check_room(broadcast(mask.shape, x.shape, y.shape))
        return np.where(mask, x, y)

    on_sizes = evaluate
