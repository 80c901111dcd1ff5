"""Free sizes: numbers that planners compute with like any others, and that C works out for each call.

A Size knows its value in the call that is being planned, and the range that it has in that call's
class. Arithmetic on it is written to a tape. So is each comparison that the range does not settle,
as a guard: the program then serves only the calls in which it comes out the same. Whatever needs a
true int *pins* the size, and the call is planned without it. So a planner that knows nothing of free
sizes is still right, and the functions at the end of this file only make its classes wider.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from math import inf
from typing import Any, NamedTuple, NoReturn, TypeVar

from .._native import lib

K = TypeVar("K")
N = TypeVar("N", int, float)
EXACT = 2**52  # the tape computes in doubles

# A whole Size is a polynomial in registers of the tape, so that equal sizes are one object.
Terms = dict[tuple[int, ...], int]


class Pinned(BaseException):
    """No planner may catch it by mistake."""


class Range(NamedTuple):
    value: Any
    typical: Any
    low: Any
    high: Any


def _range(x: Any) -> Range:
    return x.range if type(x) is Size else Range(x, x, x, x)


def _combined(f: Callable[[Any, Any], Any], a: Range, b: Range) -> Range:
    """For a function that is monotonic in each argument."""
    corners = f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)
    return Range(f(a.value, b.value), f(a.typical, b.typical), min(corners), max(corners))


class Trace:
    """The tape of one planning: see runtime/python/general.h."""

    def __init__(self, is_tuned: bool = False) -> None:
        self.is_tuned = is_tuned
        self.tape: list[tuple[int, int, int, float]] = []
        self.pinned = 0  # a bit for each variable
        self._tag, self._tagged = 0, list[Size]()
        self._registers: dict[tuple[int, int, int, float], int] = {}
        self._atoms: dict[int, Size] = {}  # by register
        self._wholes: dict[frozenset[Any], Size] = {}
        self._results: dict[tuple[Any, ...], Any] = {}

    def emit(self, op: int, a: int = 0, b: int = 0, number: float = 0.0) -> int:
        instruction = op, a, b, number
        if instruction not in self._registers:
            self._registers[instruction] = len(self.tape)
            self.tape.append(instruction)
        return self._registers[instruction]

    def register(self, x: Any) -> int:
        if type(x) is not Size:
            return self.emit(lib.UK_NUMBER, number=float(x))
        if x.terms and max(-x.range.low, x.range.high) >= EXACT:
            x.pin()
        if x.held is None:
            assert x.terms
            for atoms, factor in x.terms.items():
                term = self.register(factor) if factor != 1 or not atoms else None
                for atom in atoms:
                    term = atom if term is None else self.emit(lib.UK_TIMES, term, atom)
                assert term is not None
                x.held = term if x.held is None else self.emit(lib.UK_PLUS, x.held, term)
        assert x.held is not None
        return x.held

    def require(self, relation: int, a: Any, b: Any) -> None:
        self.emit(relation, self.register(a), self.register(b))

    def variable(self, index: int, register: int, range: Range) -> Any:
        size = self._atom(register, range, 1 << index, True)
        self.require(lib.UK_AT_MOST, range.low, size)
        self.require(lib.UK_AT_MOST, size, range.high)
        return size

    def _atom(self, register: int, range: Range, variables: int, whole: bool) -> Any:
        if range.low == range.high:
            return range.value
        if not whole:
            return Size(self, range, variables, None, register)
        if register not in self._atoms:
            size = self._atoms[register] = Size(self, range, variables, {(register,): 1}, register)
            self._wholes[frozenset({((register,), 1)})] = size
        return self._atoms[register]

    def step(self, op: int, a: Any, b: Any, range: Range, whole: bool) -> Any:
        """The result of one instruction."""
        if range.low == range.high:
            return range.value
        variables = getattr(a, "variables", 0) | getattr(b, "variables", 0)
        return self._atom(
            self.emit(op, self.register(a), self.register(b)), range, variables, whole
        )

    def whole(self, terms: Terms, bounds: Range | None = None) -> Any:
        """`bounds` may be tighter than those of its terms."""
        terms = {atoms: factor for atoms, factor in terms.items() if factor}
        if not any(terms):
            return terms.get((), 0)
        if (key := frozenset(terms.items())) not in self._wholes:
            total, variables = _range(0), 0
            for atoms, factor in terms.items():
                term = _range(factor)
                for atom in map(self._atoms.__getitem__, atoms):
                    term, variables = (
                        _combined(operator.mul, term, atom.range),
                        variables | atom.variables,
                    )
                total = Range(*map(operator.add, total, term))
            if max(-total.low, total.high) < EXACT and bounds:
                total = total._replace(
                    low=max(total.low, bounds.low), high=min(total.high, bounds.high)
                )
            self._wholes[key] = Size(self, total, variables, terms, None)
        return self._wholes[key]

    def result(self, f: Callable[..., Any], a: Any, b: Any) -> Any:
        """Layers that are alike repeat their arithmetic, which is then only looked up."""
        first, second = type(a), type(b)
        key = f, id(a) if first is Size else a, first, id(b) if second is Size else b, second
        if (found := self._results.get(key)) is None:
            # The operands are kept, so that no other takes their ids.
            found = self._results[key] = f(self, _plain(a), _plain(b)), a, b
        return found[0]

    @contextmanager
    def tagging(self, tag: int) -> Iterator[list["Size"]]:
        """Meanwhile a whole Size does give an int, the tag plus its register, and joins the list."""
        self._tag = tag
        yield self._tagged
        self._tag = 0

    def as_int(self, size: "Size") -> int:
        if not (self._tag and size.terms):
            size.pin()
        self._tagged.append(size)
        return self._tag + self.register(size)

    def close(self) -> None:
        """A program may keep some Sizes, and they need not keep all the others."""
        for each in (
            self._registers,
            self._atoms,
            self._wholes,
            self._results,
            self._tagged,
            self.tape,
        ):
            each.clear()


def _plain(x: Any) -> Any:
    """Without NumPy's scalars and bool."""
    return x if type(x) is Size else float(x) if isinstance(x, float) else operator.index(x)


def _terms(x: Any) -> Terms | None:
    return x.terms if type(x) is Size else {(): x} if type(x) is int else None


def _plus(t: Trace, a: Any, b: Any) -> Any:
    first, second, range = _terms(a), _terms(b), _combined(operator.add, _range(a), _range(b))
    if first is None or second is None:
        return t.step(lib.UK_PLUS, a, b, range, False)
    return t.whole({k: first.get(k, 0) + second.get(k, 0) for k in first | second}, range)


def _times(t: Trace, a: Any, b: Any) -> Any:
    first, second, range = _terms(a), _terms(b), _combined(operator.mul, _range(a), _range(b))
    if first is None or second is None:
        return t.step(lib.UK_TIMES, a, b, range, False)
    terms: Terms = {}
    for left, m in first.items():
        for right, n in second.items():
            atoms = tuple(sorted(left + right))
            terms[atoms] = terms.get(atoms, 0) + m * n
    return t.whole(terms, range)


def _minus(t: Trace, a: Any, b: Any) -> Any:
    return a + b * -1


def _divisor(a: Any, b: Any) -> Range:
    """The range of one that is positive, as those of sizes are."""
    if not b > 0 or (type(b) is Size and not b.terms and b.range.low <= 0):
        (a if type(a) is Size else b).pin()
    range = _range(b)
    return range if range.low > 0 else Range(range.value, max(range.typical, 1), 1, range.high)


def _over(t: Trace, a: Any, b: Any) -> Any:
    return t.step(lib.UK_OVER, a, b, _combined(operator.truediv, _range(a), _divisor(a, b)), False)


def _exact_quotient(t: Trace, a: Any, b: Any) -> Any:
    """None unless it is a multiple of b by one term, or b is one term that divides all of a's."""
    first, second = _terms(a), _terms(b)
    if first is None or second is None:
        (a if type(a) is Size else b).pin()
    assert first and second
    (lead, divisor), terms = max(second.items(), key=lambda term: (len(term[0]), term[0])), {}
    for atoms, factor in first.items():
        rest = list(atoms)
        if not factor % divisor and all(atoms.count(atom) >= lead.count(atom) for atom in lead):
            for atom in lead:
                rest.remove(atom)
            terms[tuple(rest)] = factor // divisor
    quotient = t.whole(terms)
    product = quotient * b
    return quotient if product is a or (type(product) is type(a) is int and product == a) else None


def _floor_over(t: Trace, a: Any, b: Any) -> Any:
    divisor = _divisor(a, b)
    if (quotient := _exact_quotient(t, a, b)) is not None:
        return quotient
    return t.step(lib.UK_FLOOR_OVER, a, b, _combined(operator.floordiv, _range(a), divisor), True)


def _modulo(t: Trace, a: Any, b: Any) -> Any:
    divisor, dividend = _divisor(a, b), _range(a)
    if type(quotient := a // b) is int or _exact_quotient(t, a, b) is not None:
        return a - quotient * b
    values = dividend.value % divisor.value, dividend.typical % divisor.typical
    return t.step(lib.UK_MODULO, a, b, Range(*values, 0, divisor.high - 1), True)


def _gap(a: Any, b: Any) -> Range:
    """Of a - b, as far as its sign goes."""
    if a is b:
        return _range(0)
    if _terms(a) is None or _terms(b) is None:
        return _combined(operator.sub, _range(a), _range(b))
    return _range(a - b)


def _less(t: Trace, a: Any, b: Any) -> bool:
    gap = _gap(a, b)
    if gap.low < 0 <= gap.high:
        t.require(*((lib.UK_LESS, a, b) if gap.value < 0 else (lib.UK_AT_MOST, b, a)))
    return bool(gap.value < 0)


def _equal(t: Trace, a: Any, b: Any) -> bool:
    gap = _gap(a, b)
    if gap.low <= 0 <= gap.high and gap.low < gap.high:
        t.require(lib.UK_UNEQUAL if gap.value else lib.UK_EQUAL, a, b)
    return not gap.value


def _smaller(t: Trace, a: Any, b: Any) -> Any:
    gap = _gap(a, b)
    if not gap.low < 0 < gap.high:
        return a if gap.high <= 0 else b
    whole = _terms(a) is not None and _terms(b) is not None
    return t.step(lib.UK_SMALLER, a, b, _combined(min, _range(a), _range(b)), whole)


def _binary(f: Callable[..., Any], swaps: bool = False, negates: bool = False) -> Any:
    def method(self: "Size", other: Any) -> Any:
        if type(other) not in (int, Size) and not (
            isinstance(other, float) or hasattr(other, "__index__")
        ):
            return NotImplemented
        if isinstance(other, float) and not abs(other) < inf and f not in (_less, _equal):
            self.pin()
        result = self.trace.result(f, other, self) if swaps else self.trace.result(f, self, other)
        return not result if negates else result

    return method


class Size:
    """A whole number if it has `terms`, and else a float, such as an estimate of cycles."""

    __slots__ = ("held", "range", "terms", "trace", "variables")
    __array_priority__ = 100  # so a NumPy scalar leaves the arithmetic to it

    def __init__(
        self, trace: Trace, range: Range, variables: int, terms: Terms | None, held: int | None
    ) -> None:
        self.trace, self.range, self.variables, self.terms = trace, range, variables, terms
        self.held = held  # its register, once it has one

    def pin(self, *_: Any) -> NoReturn:
        self.trace.pinned |= self.variables
        raise Pinned

    def __index__(self) -> int:
        return self.trace.as_int(self)

    __int__ = __index__
    __float__ = __hash__ = __round__ = __floor__ = __ceil__ = pin
    __add__, __radd__ = _binary(_plus), _binary(_plus)
    __mul__, __rmul__ = _binary(_times), _binary(_times)
    __sub__, __rsub__ = _binary(_minus), _binary(_minus, True)
    __truediv__, __rtruediv__ = _binary(_over), _binary(_over, True)
    __floordiv__, __rfloordiv__ = _binary(_floor_over), _binary(_floor_over, True)
    __mod__, __rmod__ = _binary(_modulo), _binary(_modulo, True)
    __lt__, __gt__ = _binary(_less), _binary(_less, True)
    __ge__, __le__ = _binary(_less, False, True), _binary(_less, True, True)
    __eq__, __ne__ = _binary(_equal), _binary(_equal, False, True)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return self.range.low > 0 or bool(self != 0)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __repr__(self) -> str:
        return f"<size {id(self):x}>"


def is_free(*numbers: Any) -> bool:
    return Size in map(type, numbers)


def pin(*numbers: Any) -> None:
    """For a planner that cannot do without their values."""
    for n in numbers:
        if type(n) is Size:
            n.pin()


def typical(n: N) -> N:
    """A plain number, for a choice that can change neither a result nor its bits."""
    return n.range.typical if type(n) is Size else n


def bound(n: N) -> N:
    """The most that it can be."""
    return n.range.high if type(n) is Size else n


def smaller(a: N, b: N) -> N:
    """As min, but without a guard."""
    if type(a) is Size or type(b) is Size:
        return (a if type(a) is Size else b).trace.result(_smaller, a, b)
    return a if a < b else b


def cheapest(costs: Mapping[K, float]) -> K:
    """The first key with the least cost. It guards that choice, and not the order of the others."""
    least = reduce(smaller, costs.values())
    return next(key for key, cost in costs.items() if cost <= least)


def larger(a: N, b: N) -> N:
    if type(a) is Size or type(b) is Size:
        return -smaller(-a, -b)
    return a if a > b else b
