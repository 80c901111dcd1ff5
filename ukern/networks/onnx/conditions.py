"""Settles an If whose condition depends on shapes, as exporters write one for `squeeze`."""

from collections.abc import Sequence
from typing import Any

from ...core.arrays import Array
from ..nodes import Context, Known, Node, Operator
from ..operators.views import Identity
from ..scope import Operation, Scope
from ..tensors import Name, Port
from .outputs import is_fixed, tried


def truth(condition: Array) -> bool:
    if condition.size != 1 or condition.dtype != bool:
        raise ValueError("its condition must be one boolean")
    return bool(condition.item())


class Assumed(Operator):
    """Passes on a branch's result, for those shapes with which the If takes that branch."""

    taken: bool
    data_inputs = 1

    @property
    def name(self) -> str:
        return "If"

    def evaluate(self, c: Context, x: Array, condition: Array) -> Any:
        self._check(condition)
        return x

    def specialise(self, node: Node, known: Known) -> list[Node]:
        self._check(known.values[node.inputs[1]])
        return [node.becomes(Identity(), node.inputs[0])]

    def _check(self, condition: Array) -> None:
        if truth(condition) != self.taken:
            raise ValueError("these sizes take its other branch, and control flow is not supported")


def settled(s: Scope, condition: Name, inputs: Sequence[Port]) -> bool:
    """For the inputs' shapes, or for a trial's if they are free."""
    if condition not in s.planned:
        return truth(s.constant(condition, "condition"))
    graph = s.graph(inputs, (), [condition])
    if not (found := tried(graph, s.budget.max_bytes)):
        raise ValueError("its condition depends on free sizes, and control flow is not supported")
    shaped = found.shaped.graph
    return truth(shaped.constants[shaped.results[0]])


def guard(s: Scope, o: Operation, taken: bool, inputs: Sequence[Port]) -> None:
    """Has the results of the If `o` refuse any shapes that would take the other branch."""
    if (condition := o.input(0)) not in s.planned or is_fixed(inputs):
        return
    for name in filter(None, o.outputs):
        if name in s.types:
            held = s.operand(name), s.parameter(condition, "condition")
            y = s.add(o, Assumed(taken), *held, dtype=s.dtype(name))
            s.narrow_like([y], [name])
            s.alias(name, y)
        elif s.is_known(name):
            x = s.new_constant(s.constants.pop(name)) if name in s.constants else name
            s.alias(name, *s.fold(Assumed(taken), (x, condition), s.file_type(x), o.label))
