"""Operators that combine elements along axes."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from ...core.arrays import Array
from ...core.views import DType, Shape, View
from ...steps.reductions import reduce, scan
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site, memory_order, ordered_temporary
from ..scope import Operation, Scope
from ..tensors import RUN_TIME_TYPES, Name
from .axes import Over, axis_of, integers, untransposed_axes
from .base import OnnxOperator, spell
from .mapped import cast
from .numbers import wide
from .views import Reshaped

INT64 = np.dtype(np.int64)
Axes = tuple[int, ...]


def _range(x: Array) -> tuple[Any, Any]:
    """The maximum of no elements is the first of these, and their minimum the second."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


def _log_sum_exp(x: Array, axes: Axes) -> Any:
    peak = np.nan_to_num(x.max(axes, keepdims=True, initial=_range(x)[0]))
    return np.log(np.exp(x - peak).sum(axes)) + peak.squeeze(axes)


REDUCTIONS: dict[str, Callable[[Array, Axes], Any]] = {
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.square(x, dtype=np.float64).sum(axes)),
    "ReduceLogSum": lambda x, axes: np.log(x.sum(axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda x, axes: x.max(axes, initial=_range(x)[0]),
    "ReduceMin": lambda x, axes: x.min(axes, initial=_range(x)[1]),
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, axes: np.square(x).sum(axes),
}
# Those that kernels compute, with the kernels' strategies.
STRATEGIES = {
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceProd": "product",
    "ReduceSum": "sum",
    "ReduceSumSquare": "squares",
}
# The others: a function of each element, one of the above, and a function of its result.
COMPOSED = {
    "ReduceL1": ("Abs", "ReduceSum", ""),
    "ReduceL2": ("", "ReduceSumSquare", "Sqrt"),
    "ReduceLogSum": ("", "ReduceSum", "Log"),
}


def _widened(s: Scope, o: Operation, x: Name) -> tuple[Name, DType]:
    """As an operand of a type that the kernels have."""
    dtype = s.dtype(x) if s.dtype(x).kind == "f" or s.dtype(x).itemsize == 8 else INT64
    return cast(s, o, x, dtype), dtype


def _dropping(node: Node, op: Operator, x: Name, shape: Shape, axes: Axes) -> Iterator[Node]:
    """`op` leaves these axes of x with length 1, and the node's result does not have them."""
    yield (kept := node.part("kept", op, x))
    dropped = tuple(n for axis, n in enumerate(shape) if axis not in axes)
    yield node.becomes(Reshaped(dropped), kept.output)


class Reduced(Operator):
    """What a reduction becomes once its axes are known. It keeps them, with length 1."""

    strategy: str
    axes: Axes
    divisor: int = 1

    def infer(self, x: Shape) -> Shape:
        return tuple(1 if axis in self.axes else n for axis, n in enumerate(x))

    def lower(self, site: Site, x: View) -> None:
        result = site.adopt(ordered_temporary(site.b, site.shape(), x.dtype, memory_order(x)))
        reduce(site.b, self.strategy, x, result, self.axes, self.divisor)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in self.axes


class Reduction(OnnxOperator, reads=" ".join(REDUCTIONS)):
    keepdims: int = 1
    noop_with_empty_axes: int = 0
    _: KW_ONLY
    function: str = ""
    over: Over | None = None  # in place of the input that names the axes
    data_inputs, later_inputs, types = 1, ("axes",), RUN_TIME_TYPES

    @property
    def name(self) -> str:
        return self.function

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return cls.parse(o).added(s, o, o.input(0), s.parameter(o.input(1), "axes"))

    def added(self, s: Scope, o: Operation, x: Name, axes: Name = "") -> Name:
        """Adds the nodes that apply it to x."""

        def step(function: str, x: Name, keepdims: int = self.keepdims) -> Name:
            return self.having(function=function, keepdims=keepdims).added(s, o, x, axes)

        if self.function == "ReduceLogSumExp":
            peak = spell(
                s, o, "Clip", step("ReduceMax", x, 1)
            )  # finite, so that inf - inf is avoided
            total = step("ReduceLogSum", spell(s, o, "Exp", spell(s, o, "Sub", x, peak)))
            return spell(s, o, "Add", total, step("ReduceMax", peak))
        if self.function in COMPOSED:
            before, function, after = COMPOSED[self.function]
            y = step(function, spell(s, o, before, x) if before else x)
            return spell(s, o, after, y) if after else y
        operand, dtype = _widened(s, o, x)
        y = s.add(o, self, operand, *filter(None, [axes]), dtype=dtype)
        if dtype != s.dtype(x) and self.function in ("ReduceMax", "ReduceMin"):
            # Of no elements, the result is the limit of the narrow type.
            low, high = (s.new_constant(limit, dtype) for limit in _range(np.empty(0, s.dtype(x))))
            y = spell(
                s, o, *(("Max", y, low) if self.function == "ReduceMax" else ("Min", y, high))
            )
        return cast(s, o, y, s.dtype(x))

    @classmethod
    def parse(cls, o: Operation) -> Self:
        """Runtimes read other values of the flags differently."""
        flags = o.expect("keepdims", 1, 0), o.expect("noop_with_empty_axes", 0, 1)
        return cls(*flags, function=o.type)

    def named(self, axes: Array | None) -> Over:
        named = () if axes is None else tuple(integers(axes))
        return self.over or Over(named, None if named or self.noop_with_empty_axes else 0)

    def axes_in(self, node: Node, known: Known) -> Axes:
        x, axes = (*node.inputs, "")[:2]
        return self.named(known.values.get(axes)).of(len(known.shapes[x]))

    def reduce(self, x: Array, axes: Axes) -> Any:
        return REDUCTIONS[self.function](x, axes)

    def evaluate(self, c: Context, x: Array, axes: Array | None = None) -> Any:
        over = self.named(axes).of(x.ndim)
        y = self.reduce(wide(x), over)
        return np.expand_dims(y, over) if self.keepdims else y

    def sized(self, axes: Axes, shape: Shape, dtype: DType) -> Operator:
        """The operator that reduces these axes to length 1."""
        return Reduced(STRATEGIES[self.function], axes)

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        x, axes = node.inputs[0], self.axes_in(node, known)
        op = self.sized(axes, shape := known.shapes[x], node.dtype)
        yield from [node.becomes(op, x)] if self.keepdims else _dropping(node, op, x, shape, axes)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return ranks[0] if self.keepdims else 0

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        x, *named = filter(None, node.inputs)
        axes = named and self.keepdims and untransposed_axes(known, named[0], perm)
        return node.becomes(self, x, axes) if axes else None


class Scanned(Operator):
    """ArgMax, ArgMin or CumSum along a known axis, by a strategy of templates/scan.c.j2."""

    strategy: str
    axis: int
    flags: dict[str, int]
    backwards: bool = False

    def infer(self, x: Shape) -> Shape:
        return x if self.strategy == "cumsum" else (*x[: self.axis], 1, *x[self.axis + 1 :])

    def lower(self, site: Site, x: View) -> None:
        source, target = x, site.make(memory_order(x))
        if self.backwards:
            source, target = self._reversed(source), self._reversed(target)
        scan(site.b, self.strategy, source, target, self.axis, **self.flags)

    def _reversed(self, view: View) -> View:
        strides = [-step if axis == self.axis else step for axis, step in enumerate(view.strides)]
        last = (view.shape[self.axis] - 1) * view.strides[self.axis]
        return view.as_strided(view.shape, tuple(strides), last)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.axis != 0


class ArgExtreme(OnnxOperator, reads="ArgMax ArgMin"):
    largest: bool
    axis: int
    keepdims: bool
    last: bool  # of equal elements

    @property
    def name(self) -> str:
        return "ArgMax" if self.largest else "ArgMin"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return s.add(o, cls.parse(o), _widened(s, o, o.input(0))[0], dtype=INT64)

    @classmethod
    def parse(cls, o: Operation) -> Self:
        axis, last = o.attrs.pop("axis", 0), bool(o.attrs.pop("select_last_index", 0))
        return cls(o.type == "ArgMax", axis, bool(o.expect("keepdims", 1, 0)), last)

    def evaluate(self, c: Context, x: Array) -> Any:
        axis, find = axis_of(self.axis, x.ndim), np.argmax if self.largest else np.argmin
        at = find(wide(np.flip(x, axis) if self.last else x), axis, keepdims=self.keepdims)
        return x.shape[axis] - 1 - at if self.last else at

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        shape = known.shapes[x := node.inputs[0]]
        if not shape[axis := axis_of(self.axis, len(shape))]:
            raise ValueError(f"axis {self.axis} has no elements to choose from")
        op = Scanned(self.name.lower(), axis, {"last": self.last})
        yield from (
            [node.becomes(op, x)] if self.keepdims else _dropping(node, op, x, shape, (axis,))
        )


class CumSum(OnnxOperator, reads="CumSum"):
    exclusive: int = 0
    reverse: int = 0
    data_inputs, keeps_rank = 1, True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, dtype = _widened(s, o, o.input(0))
        sums = s.add(o, cls.parse(o), x, s.parameter(o.input(1), "axis"), dtype=dtype)
        return cast(s, o, sums, s.dtype(o.input(0)))

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, named = node.inputs
        if len(axes := integers(known.values[named])) != 1:
            raise ValueError(f"it takes one axis, not {len(axes)}")
        axis, flags = axis_of(axes[0], len(known.shapes[x])), {"exclusive": bool(self.exclusive)}
        return [node.becomes(Scanned("cumsum", axis, {**flags}, bool(self.reverse)), x)]

    def evaluate(self, c: Context, x: Array, axis: Array) -> Any:
        along, step = axis_of(axis.item(), x.ndim), -1 if self.reverse else 1
        rows = np.moveaxis(wide(x), along, 0)[::step]
        sums = rows.cumsum(0, rows.dtype)
        if self.exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[::step], 0, along)
