"""Operators that pass a tensor on, or state one."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ..nodes import Context
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator

LITERALS = {"value_float": FLOAT32, "value_floats": FLOAT32, "value_int": "i8", "value_ints": "i8"}


class Identity(OnnxOperator, reads="Identity"):
    is_identity = True

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        return not s.planned.keys().isdisjoint(inputs)  # `read` leaves a constant quantised

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return o.input(0) if o.input(0) in s.constants else s.operand(o.input(0))

    def evaluate(self, c: Context, x: Array) -> Any:
        return x

    def infer(self, x: Any) -> Any:
        return x


class Dropout(OnnxOperator, reads="Dropout"):
    ratio: float = 0.5  # these concern training alone
    seed: int = 0

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        cls.parse(o)
        if s.number(o.input(2), "training_mode", False):
            raise ValueError("training_mode is not supported")
        return Identity.read(s, o)


class Constant(OnnxOperator, reads="Constant"):
    checked_by_onnx = False  # it would copy the tensor, and look for external data by itself

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        if len(o.attrs) != 1 or not o.attrs.keys() <= {"value", *LITERALS}:
            raise ValueError(f"the attributes {list(o.attrs)} are not supported")
        kind, value = o.attrs.popitem()
        if kind == "value" and not isinstance(value, np.ndarray):
            raise ValueError("its value is not a tensor")
        return s.new_constant(value, LITERALS.get(kind))
