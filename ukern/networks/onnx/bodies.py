"""Puts a body in the place of a node: a local function's, a standard operator's or a branch of an If."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, helper

from ..bounds import MAX_FILE_BYTES, MAX_NESTING, MAX_NODES, Budget, TooLarge
from .file import domain

Key = tuple[str, str, str]  # a function's domain, name and overload
Attributes = Mapping[str, AttributeProto]
NAME_LENGTH = (
    100  # of the part that a new name takes from an old one, so that none grows with depth
)


class Extent(NamedTuple):
    nodes: int
    bytes: int
    depth: int


def label(node: NodeProto) -> str:
    return str(node.name or next(filter(None, node.output), node.op_type))


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [a.g for a in node.attribute if a.type == AttributeProto.GRAPH]


def mentioned(graph: GraphProto) -> Iterator[str]:
    """Every name that a subgraph reads, its own among them."""
    yield from (value.name for value in graph.output)
    for node in graph.node:
        yield from node.input
        for inner in subgraphs(node):
            yield from mentioned(inner)


@cache
def schema_of(type: str, opset: int) -> Any:
    try:
        return onnx.defs.get_schema(type, opset)
    except (onnx.defs.SchemaError, TypeError):
        return None


def definition_opset(type: str, opset: int) -> int | None:
    """That of the body by which the standard defines an operator, if it has one."""
    if not (schema := schema_of(type, opset)):
        return None
    versions = [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]
    return max((v for v in versions if v <= opset), default=min(versions, default=None))


def definition(node: NodeProto, opset: int, types: Sequence[onnx.TypeProto]) -> FunctionProto:
    """For a node that has a `definition_opset`. It has no nodes if these types tell onnx too little."""
    schema, version = schema_of(node.op_type, opset), definition_opset(node.op_type, opset)
    if version in schema.function_opset_versions:
        text = schema.get_function_with_opset_version(version)
    else:
        text = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), [type.SerializeToString() for type in types]
        )
    function: FunctionProto = FunctionProto.FromString(text)
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


class Inliner:
    def __init__(self, model: onnx.ModelProto, opset: int, budget: Budget) -> None:
        self.graph, self.opset, self.budget = model.graph, opset, budget
        self.functions = {(domain(f.domain), f.name, f.overload): f for f in model.functions}
        self.extents: dict[Key, Extent] = {}
        self.taken: set[str] = set()
        self.nodes = self.bytes = 0

    def spend(self, nodes: int, size: int = 0) -> None:
        self.nodes, self.bytes = self.nodes + nodes, self.bytes + size
        if self.nodes > MAX_NODES or self.bytes > MAX_FILE_BYTES:
            raise TooLarge(
                f"with its functions and branches written out, the model has more than "
                f"{MAX_NODES:,} nodes or 2 GiB"
            )
        self.budget.check("its functions and branches", [self.bytes])

    def inlined(self, nodes: Sequence[NodeProto]) -> Sequence[NodeProto]:
        """Without calls of local functions, but for those in subgraphs."""
        if not self.functions:
            self.spend(len(nodes))
            return nodes
        self.spend(*self._extent(nodes, 0)[:2])  # before anything is written out
        return list(self._expanded(nodes))

    def _key(self, node: NodeProto) -> Key | None:
        key = domain(node.domain), node.op_type, node.overload
        return key if key in self.functions else None

    def _extent(self, nodes: Sequence[NodeProto], depth: int) -> Extent:
        count, size, deepest = len(nodes), 0, 0
        for key in filter(None, map(self._key, nodes)):
            if key not in self.extents and depth < MAX_NESTING:
                function = self.functions[key]
                self._check_opset(function)
                inner = self._extent(function.node, depth + 1)
                own = function.ByteSize()
                self.extents[key] = Extent(inner.nodes, inner.bytes + own, inner.depth + 1)
            if key not in self.extents or depth + self.extents[key].depth > MAX_NESTING:
                raise ValueError(
                    f"the function {key[1][:NAME_LENGTH]!r} calls itself, "
                    f"or lies among calls that nest more than {MAX_NESTING} deep"
                )
            inner = self.extents[key]
            count, size, deepest = (
                count + inner.nodes,
                size + inner.bytes,
                max(deepest, inner.depth),
            )
        return Extent(count, size, deepest)

    def _check_opset(self, function: FunctionProto) -> None:
        """The standard lets it differ from the model's only where that changes no operator."""
        own = next((o.version for o in function.opset_import if not domain(o.domain)), self.opset)
        if own == self.opset:
            return
        for type in {node.op_type for node in function.node if not domain(node.domain)}:
            a, b = (getattr(schema_of(type, v), "since_version", 0) for v in (own, self.opset))
            if a != b:
                raise ValueError(
                    f"the function {function.name[:NAME_LENGTH]!r} has opset {own}, "
                    f"whose {type} is not that of the model's opset {self.opset}"
                )

    def _expanded(self, nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
        for node in nodes:
            if key := self._key(node):
                yield from self._expanded(self.call(node, self.functions[key]))
            else:
                yield node

    def call(self, node: NodeProto, function: FunctionProto) -> list[NodeProto]:
        """The function's nodes, on this node's tensors and attributes."""
        if len(node.input) > len(function.input) or len(node.output) > len(function.output):
            who = label(node)[:NAME_LENGTH]
            raise ValueError(f"{who!r} has more inputs or outputs than its function")
        names = dict.fromkeys(["", *function.input], "")
        names.update(zip(function.input, node.input, strict=False))
        attributes = {a.name: a for a in (*function.attribute_proto, *node.attribute)}
        return self._placed(node, function.node, function.output, names, attributes)

    def branch(self, node: NodeProto, graph: GraphProto) -> Sequence[NodeProto]:
        if len(graph.output) != len(node.output):
            raise ValueError("its branch has another number of outputs")
        body = [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
        body += graph.node
        own = {name for inner in body for name in inner.output}
        outputs = [value.name for value in graph.output]
        outer = {name: name for name in ("", *mentioned(graph)) if not name or name not in own}
        self.spend(0, graph.ByteSize())
        return self.inlined(self._placed(node, body, outputs, outer, {}))

    def _fresh(self, name: str) -> str:
        if not self.taken:
            graph = self.graph
            self.taken.update(v.name for v in (*graph.input, *graph.output, *graph.initializer))
            for node in graph.node:
                self.taken.update(node.input, node.output, *map(mentioned, subgraphs(node)))
        new = f"{name[:NAME_LENGTH]}#{len(self.taken)}"
        while new in self.taken:
            new += "#"
        self.taken.add(new)
        return new

    def _placed(
        self, node: NodeProto, body: Sequence[NodeProto], outputs: Sequence[str],
        names: dict[str, str], attributes: Attributes,
    ) -> list[NodeProto]:  # fmt: skip
        """Copies of `body` that give `node`'s outputs. What is not in `names` is renamed afresh."""

        def renamed(name: str) -> str:
            return names[name] if name in names else names.setdefault(name, self._fresh(name))

        passed_on = [
            helper.make_node("Identity", [names[inner]], [outer])
            for inner, outer in zip(outputs, node.output, strict=False)
            if outer and names.setdefault(inner, outer) != outer
        ]
        copies, prefix = [NodeProto() for _ in body], label(node)[:NAME_LENGTH]
        for copy, inner in zip(copies, body, strict=True):
            copy.CopyFrom(inner)
            copy.name = f"{prefix}/{label(inner)}"
            self._bind(copy, renamed, attributes)
        return copies + passed_on

    def _bind(self, node: NodeProto, renamed: Callable[[str], str], given: Attributes) -> None:
        node.input[:], node.output[:] = map(renamed, node.input[:]), map(renamed, node.output[:])
        for graph in subgraphs(node):
            for value in (*graph.input, *graph.output, *graph.initializer):
                value.name = renamed(value.name)
            for inner in graph.node:
                self._bind(inner, renamed, given)
        for at, attribute in reversed(list(enumerate(node.attribute))):
            if (source := attribute.ref_attr_name) in given:
                self.spend(0, given[source].ByteSize())
                name = attribute.name
                attribute.CopyFrom(given[source])
                attribute.name = name
            elif source:  # so the operator's own default holds
                del node.attribute[at]
