"""The matcher behind the graph rewrites.

A pattern describes a tensor. A string stands for any tensor and binds it to that name; where the
string occurs again, it must be the same tensor. So x · sigmoid(x) is
`Op("Mul", "x", Op("Sigmoid", "x"))`, in either order, since Mul is commutative.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ..core.views import Shape
from .bounds import Budget
from .graph import Graph
from .nodes import Known, Node, Operator, Values
from .tensors import Name

T = TypeVar("T")
Bindings = dict[str, Name]
Ways = Iterator[Bindings]


class Const(NamedTuple):
    name: str
    scalar: bool = False  # it must have rank 0


class Op:
    """The result of an operator of this name or class. Without `inputs`, its data may be anything.
    With `some`, at least one of its data must fit that. With `sole`, nothing else may have used the
    result before the pass."""

    def __init__(
        self, kind: str | type, *inputs: "Pattern", name: str = "", sole: bool = False,
        some: "Op | None" = None,
    ) -> None:  # fmt: skip
        self.kind, self.inputs, self.name, self.sole, self.some = kind, inputs, name, sole, some

    def accepts(self, op: Operator) -> bool:
        return op.name == self.kind if isinstance(self.kind, str) else isinstance(op, self.kind)


Pattern = str | Const | Op | list["Pattern"]  # a list has alternatives, which are tried in order


class Match:
    """A pass's view of the graph as it is rewritten, and of the node at which a pattern was found."""

    node: Node

    def __init__(self, graph: Graph, shapes: dict[Name, Shape] | None = None) -> None:
        self.graph, self.known = graph, Known(shapes or {}, Values(graph.constants), Budget(0))
        self.producers: dict[Name, Node] = {}
        self.bound: Bindings = {}

    def __getitem__(self, name: str) -> Name:
        return self.bound[name]

    def producer(self, name: str) -> Node:
        return self.producers[self.bound[name]]

    def op(self, name: str, kind: type[T]) -> T:
        op = self.producer(name).op
        assert isinstance(op, kind)
        return op

    def maker(self, tensor: Name, kind: type[T]) -> T | None:
        """The tensor's operator, if it is of this class. Like `finds`, it matches anew."""
        return self.op("made", kind) if self.finds(Op(kind, name="made"), tensor) else None

    def number(self, name: str, default: float) -> float:
        return float(self.known.values[self.bound[name]]) if name in self.bound else default

    def finds(self, pattern: Pattern, tensor: Name) -> bool:
        """Matches anew, at any tensor that is already rewritten."""
        self.bound = next(self.search(pattern, tensor, {}), {})
        return bool(self.bound)

    def search(self, pattern: Pattern, tensor: Name, bound: Bindings) -> Ways:
        """Every way in which the tensor fits the pattern."""
        if isinstance(pattern, str):
            if bound.get(pattern, tensor) == tensor:
                yield {**bound, pattern: tensor}
        elif isinstance(pattern, list):
            for option in pattern:
                yield from self.search(option, tensor, bound)
        elif isinstance(pattern, Const):
            value = self.known.values.get(tensor)
            if value is not None and not (pattern.scalar and value.ndim):
                yield from self.search(pattern.name, tensor, bound)
        elif (node := self.producers.get(tensor)) and pattern.accepts(node.op):
            if pattern.sole and self.graph.uses[tensor] > 1:
                return
            bound = {**bound, pattern.name: tensor}
            if pattern.some:
                for name in node.data:
                    yield from self.search(pattern.some, name, bound)
            elif not pattern.inputs:
                yield bound
            elif len(data := node.data) == len(pattern.inputs):
                for order in (data, data[::-1]) if node.op.commutative else (data,):
                    yield from self._all(pattern.inputs, order, bound)

    def _all(self, patterns: Sequence[Pattern], tensors: Sequence[Name], bound: Bindings) -> Ways:
        for more in self.search(patterns[0], tensors[0], bound):
            yield from self._all(patterns[1:], tensors[1:], more) if patterns[1:] else (more,)


class Rule(NamedTuple):
    pattern: Pattern
    # What replaces `match.node`, or None to decline. Nodes before the last are rewritten in turn.
    replace: Callable[[Match], Node | list[Node] | None]


def _roots(pattern: Pattern) -> list[Op]:
    if isinstance(pattern, list):
        return [root for option in pattern for root in _roots(option)]
    return [pattern] if isinstance(pattern, Op) else []


def _may_occur(pattern: Pattern | None, present: Collection[Operator]) -> bool:
    if not isinstance(pattern, Op):
        return not isinstance(pattern, list) or any(_may_occur(p, present) for p in pattern)
    parts = *pattern.inputs, pattern.some
    return any(map(pattern.accepts, present)) and all(_may_occur(p, present) for p in parts)


def rewrite(graph: Graph, rules: Sequence[Rule], shapes: dict[Name, Shape] | None = None) -> Graph:
    """Offers each node to the rules once, producers first. What is no longer used is dropped.

    Rules for a shaped graph find its `shapes` in the match, and add those of the tensors they make.
    """
    if not any(_may_occur(rule.pattern, graph.kinds) for rule in rules):
        return graph
    m, nodes, changed = Match(graph, shapes), [], False
    roots = [(root, rule) for rule in rules for root in _roots(rule.pattern)]
    fitting: dict[str, list[tuple[Op, Rule]]] = {}

    def replacement(node: Node) -> Node | list[Node] | None:
        for root, rule in fitting[node.op.name]:
            for bound in m.search(root, node.output, {}):
                m.node, m.bound = node, bound
                if found := rule.replace(m):
                    return found
        return None

    pending = [(node, True) for node in reversed(graph.nodes)]
    while pending:
        node, offered = pending.pop()
        m.producers[node.outputs[0]] = node
        if (name := node.op.name) not in fitting:
            fitting[name] = [(root, rule) for root, rule in roots if root.accepts(node.op)]
        if offered and fitting[name] and (found := replacement(node)):
            new, changed = found if isinstance(found, list) else [found], True
            pending += [(part, part is not new[-1]) for part in reversed(new)]
        else:
            nodes.append(node)
    return graph.rebuilt(nodes, m.known.values) if changed else graph
