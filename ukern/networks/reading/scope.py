"""What is known of each tensor while a graph is being read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, INT8, UINT8, Array
from ...core.views import DType
from ..bounds import Budget
from ..graph import Name, Node, Stored, real
from .operation import Operation

RUN_TIME_TYPES = FLOAT32, UINT8, INT8


class Unknown(Exception):
    """A node needs the value of one that was refused, so there is nothing new to report."""


def _unsigned(values: Sequence[Array], budget: Budget) -> list[Array]:
    """int8 moved up by 128, as the graph holds it."""
    budget.spend("an int8 constant as uint8", values[0].shape)
    return [np.asarray(values[0].view(UINT8) ^ 128)]


class Scope:
    def __init__(self, opset: int, budget: Budget) -> None:
        self.opset, self.budget = opset, budget
        self.nodes: list[Node] = []
        self.constants: dict[Name, Array | Stored] = {}
        self.planned: dict[Name, DType] = {}  # of those that are known once the inputs' shapes are
        self.types: dict[Name, DType] = {}  # of run-time tensors, as the file has them
        self.refused: set[Name] = set()
        self.weights: set[Name] = set()  # the constants that a layer has taken
        self.renamed: dict[Name, Name] = {}

    def __contains__(self, name: Name) -> bool:
        return name in self.types or name in self.refused or self.is_known(name)

    def is_known(self, name: Name) -> bool:
        return name in self.constants or name in self.planned

    def dtype(self, name: Name) -> DType:
        """float32 for a quantised constant, and as a guess for what was refused."""
        if isinstance(value := self.constants.get(name), np.ndarray):
            return value.dtype
        return (self.planned if name in self.planned else self.types).get(name, FLOAT32)

    def plan(self, node: Node) -> Name:
        self.nodes.append(node)
        self.planned[node.output] = node.dtype
        return node.output

    def stored(self, name: Name, role: str) -> Array | Stored:
        if name in self.refused:
            raise Unknown
        if name not in self.constants:
            raise ValueError(f"its {role} must be constant")
        return self.constants[name]

    def constant(self, name: Name, role: str) -> Array:
        return real(self.stored(name, role))

    def number(self, name: Name, role: str) -> Any:
        value = self.constant(name, role)
        if value.size != 1:
            raise ValueError(f"its {role} must be one number, not of shape {value.shape}")
        return value.item()

    def new_constant(self, value: Any, dtype: Any = FLOAT32) -> Name:
        name = "constant", len(self.constants)
        self.constants[name] = np.asarray(value, dtype)
        return name

    def parameter(self, o: Operation, index: int, role: str) -> list[Name]:
        """Integers that are an attribute in old opsets and an input in new ones; [] if absent."""
        if role in o.attrs:
            return [self.new_constant(o.attrs.pop(role), np.int64)]
        name = o.input(index)
        if name and name not in self.planned:
            self.constant(name, role)
        return [name] if name else []

    def operand(self, name: Name, *types: DType) -> Name:
        """A tensor that kernels will read, which must have one of these types."""
        if not name:
            raise ValueError("an input is missing")
        dtype, value = self.dtype(name), self.constants.get(name)
        if dtype not in (types or RUN_TIME_TYPES) and name not in self.refused:
            raise ValueError(f"the type {dtype} is not supported")
        if dtype == INT8 and isinstance(value, np.ndarray):
            return self.new_constant(_unsigned([value], self.budget)[0], UINT8)
        if dtype == INT8 and name in self.planned:
            moved = name, "unsigned", len(self.nodes)
            return self.plan(Node("Compute", (name,), moved, {"function": _unsigned}, UINT8))
        return self.renamed.get(name, name)

    def add(
        self, o: Operation, op: str, *inputs: Name, dtype: DType = FLOAT32, **attrs: Any
    ) -> Name:
        """Adds a node on behalf of `o`. The last one added gives `o` its output."""
        name = o.output, len(self.nodes)
        self.nodes.append(Node(op, inputs, name, attrs, UINT8 if dtype == INT8 else dtype, o.label))
        self.types[name] = dtype
        return name
