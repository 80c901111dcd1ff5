"""Einsum, as diagonals, sums, transposes and matrix products."""

import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, FLOAT64
from ...core.views import Shape, View
from ..nodes import Known, Node, Operator
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import broadcast
from .base import OnnxOperator, spell
from .views import Reshaped, Transpose
from .weighted import MatMul

# A term has a letter for each axis, and may have this once, for any number of axes.
REST = "."
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?")


def _terms(equation: str, count: int) -> tuple[list[str], str]:
    """Of the inputs, and of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    written = [*left.split(","), right]
    if len(written) != count + 1 or not all(map(_TERM.fullmatch, written)):
        raise ValueError(f"{equation!r} is not an equation for {count} inputs")
    *terms, result = (term.replace("...", REST) for term in written)
    letters = "".join(terms)
    if not arrow:  # REST sorts first
        result = "".join(c for c in sorted(set(letters)) if c == REST or letters.count(c) == 1)
    if len(set(result)) < len(result) or set(result) - {REST, *letters}:
        raise ValueError(f"the result of {equation!r} repeats a letter, or has one of its own")
    return terms, result


def _axis(term: str, at: int) -> int:
    """Counted from the end, if it follows REST."""
    return at - len(term) * (REST in term[:at])


def _labels(term: str, rank: int) -> list[Any]:
    """One for each axis. Those of REST count back from -1, so they line up as in broadcasting."""
    before, rest, after = term.partition(REST)
    if (more := rank - len(before + after)) < 0 or (more and not rest):
        raise ValueError(f"the term {term.replace(REST, '...')!r} does not fit rank {rank}")
    return [*before, *range(-more, 0), *after]


def _order(labels: Sequence[Any], term: str) -> tuple[int, ...]:
    """The transpose from these labels to the term's."""
    rest = sum(isinstance(label, int) for label in labels)
    if rest and REST not in term:
        raise ValueError("the axes of its ellipsis are missing from its result")
    return tuple(map(labels.index, _labels(term, rest + len(term.replace(REST, "")))))


class Diagonal(Operator):
    """Where two axes have the same index. The second is dropped."""

    first: int
    second: int

    def infer(self, x: Shape) -> Shape:
        if x[self.first] != x[self.second]:
            raise ValueError("the axes of a repeated letter differ in length")
        at = self.second % len(x)
        return x[:at] + x[at + 1 :]

    def lower(self, site: Site, x: View) -> None:
        strides = list(x.strides)
        strides[self.first] += strides[self.second]
        del strides[self.second]
        site.alias(x.as_strided(site.shape(), tuple(strides)))


class Rearranged(Operator):
    """From one term to another with the same letters."""

    term: str
    result: str

    @property
    def name(self) -> str:
        return "Einsum"

    def specialise(self, node: Node, known: Known) -> list[Node]:
        labels = _labels(self.term, len(known.shapes[node.inputs[0]]))
        if self.term == self.result:  # which may repeat letters
            return [node.becomes(Transpose(tuple(range(len(labels)))), *node.inputs)]
        return [node.becomes(Transpose(_order(labels, self.result)), *node.inputs)]


class Contraction(Operator):
    """Of two terms, in which each letter is the other's too, or the result's."""

    left: str
    right: str
    result: str

    @property
    def name(self) -> str:
        return "Einsum"

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        shapes = [known.shapes[name] for name in node.inputs]
        a, b = (
            dict(zip(_labels(term, len(shape)), shape, strict=True))
            for term, shape in zip((self.left, self.right), shapes, strict=True)
        )
        inner = [c for c in a if c in b and isinstance(c, str) and c not in self.result]
        batch = [c for c in a if c in b and c not in inner]
        rows, columns = [c for c in a if c not in b], [c for c in b if c not in a]
        if any(a[c] != b[c] for c in inner):
            raise ValueError("the axes that it sums over differ in length")
        matrices = []
        for at, sizes, first, second in (0, a, rows, inner), (1, b, inner, columns):
            order = tuple(map(list(sizes).index, (*batch, *first, *second)))
            yield (moved := node.part(("moved", at), Transpose(order), node.inputs[at]))
            shape = (
                *[sizes[c] for c in batch],
                *(prod(sizes[c] for c in g) for g in (first, second)),
            )
            yield (matrix := node.part(("matrix", at), Reshaped(shape), moved.output))
            matrices.append(matrix.output)
        yield (product := node.part("product", MatMul(), *matrices))
        stack = broadcast(*[tuple(sizes[c] for c in batch) for sizes in (a, b)])
        shape = *stack, *[a[c] for c in rows], *[b[c] for c in columns]
        yield (split := node.part("split", Reshaped(shape), product.output))
        yield node.becomes(Transpose(_order([*batch, *rows, *columns], self.result)), split.output)


class Einsum(OnnxOperator, reads="Einsum"):
    """Its inputs are multiplied from left to right."""

    types = FLOAT32, FLOAT64

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        terms, result = _terms(o.attrs.pop("equation"), len(o.inputs))
        dtype = s.dtype(o.input(0))

        def reduced(at: int) -> tuple[Name, str]:
            """An input with each letter once, and summed over those that nothing else has."""
            term, x = terms[at], s.operand(o.inputs[at], *cls.types)
            x = s.add(o, Rearranged(term, term), x, dtype=dtype)  # checks its rank
            while twice := next((c for c in term if term.count(c) > 1), ""):
                first, second = term.index(twice), term.rindex(twice)
                x = s.add(o, Diagonal(_axis(term, first), _axis(term, second)), x, dtype=dtype)
                term = term[:second] + term[second + 1 :]
            others = "".join([REST, result, *terms[:at], *terms[at + 1 :]])
            if axes := [_axis(term, i) for i, c in enumerate(term) if c not in others]:
                x = spell(s, o, "ReduceSum", x, s.new_constant(axes, np.int64), keepdims=0)
            return x, "".join(c for c in term if c in others)

        y, held = reduced(0)
        for at in range(1, len(terms)):
            (x, term), wanted = reduced(at), "".join([REST, result, *terms[at + 1 :]])
            kept = "".join(c for c in dict.fromkeys(held + term) if c in wanted)
            y, held = s.add(o, Contraction(held, term, kept), y, x, dtype=dtype), kept
        return s.add(o, Rearranged(held, result), y, dtype=dtype)
