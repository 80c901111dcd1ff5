"""The pools, and the means, some of which run as pools."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from functools import partial
from math import prod
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FLOAT32, INT8, UINT8, Array
from ...core.builder import Builder
from ...core.views import DType, Shape, View
from ...quant import Quant
from ...steps.chains import chain
from ...steps.layers import Image, Layer
from ...steps.pooling import MOST_AVERAGED, pooling
from ...steps.window import Window
from ..nodes import IMAGES, Known, Node, Operator
from ..placement import Site, memory_order, ordered_temporary, reshaped, reshaped_copy
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import SPATIAL
from .base import OnnxOperator, spell
from .conversions import Dequantise, Quantise, as_tensor
from .numbers import div
from .reductions import Axes, Reduced, Reduction
from .windows import add_windowed, read_window, settled

LONG_SUM = 1 << 16  # past this, a pool's float sum would lose too much
Quants = tuple[Quant, Quant] | None  # of the input and the result, if it runs in 8 bits


def _in_float(node: Node, quants: tuple[Quant, Quant], known: Known) -> Iterator[Node]:
    """An 8-bit average whose sum could pass int32, as the file spells it."""
    yield (real := node.part("real", Dequantise(quants[0]), node.inputs[0], dtype=FLOAT32))
    op = node.op.having(quants=None)
    average = node.part("average", op, real.output, *node.inputs[1:], dtype=FLOAT32)
    yield from op.specialise(average, known)
    yield node.becomes(Quantise(quants[1]), average.output)


class Pool(OnnxOperator):
    window: Window
    quants: Quants = None
    takes, itemwise = IMAGES, True
    kind: ClassVar[str]
    limits = "1 to 3 dimensions; no ceil_mode with auto_pad=VALID"

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        window = settled(self.window, node, known)
        if self.quants and prod(window.kernel) > MOST_AVERAGED:
            yield from _in_float(node, self.quants, known)
        else:
            yield node._replace(op=self.having(window=window))

    def infer(self, x: Shape) -> Shape:
        if self.window.misses(*x[2:]):
            raise ValueError("one of its windows holds nothing but padding")
        return *x[:2], *self.window.output(*x[2:])

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        return pooling(self.kind, self.window, image, node.dtype, self.quants, node.label)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return 4


class MaxPool(Pool, reads="MaxPool"):
    kind, moves_elements = "max", True  # quantising is monotonic, so it picks the same ones
    limits = f"{Pool.limits}; no indices"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        o.expect("storage_order", 0, 1)  # it concerns the indices alone, which are refused
        kernel, ceil = tuple(o.attrs.get("kernel_shape", ())), o.expect("ceil_mode", 0, 1)
        op = cls(read_window(o, kernel, ceil=bool(ceil)))
        return add_windowed(s, o, op, s.operand(o.input(0), FLOAT32, UINT8, INT8), len(kernel))


class AveragePool(Pool, reads="AveragePool"):
    kind = "average"
    limits = f"{Pool.limits}, nor in 3 dimensions with count_include_pad"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        kernel, ceil = tuple(o.attrs.get("kernel_shape", ())), o.expect("ceil_mode", 0, 1)
        counts = o.expect("count_include_pad", 0, 1)
        op = cls(read_window(o, kernel, ceil=bool(ceil), count_padding=bool(counts)))
        return add_windowed(s, o, op, as_tensor(s, o, o.input(0)), len(kernel))

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        return None if clamped else self.having(quants=quants)


class WindowMean(AveragePool):
    """Its divisor is always the size of the whole window."""

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        window = settled(self.window, node, known)
        yield node._replace(op=self.having(window=window._replace(counted=window.padding)))


def _p_norm(s: Scope, o: Operation, total: Callable[[Name], Name]) -> Name:
    """`total` adds up the powers."""
    if not (p := o.attrs.pop("p", 2)) > 0:
        raise ValueError(f"p={p} must be above 0")
    sizes = spell(s, o, "Abs", s.operand(o.input(0), FLOAT32))
    powers = spell(s, o, "Pow", sizes, s.new_constant(p, FLOAT32))
    return spell(s, o, "Pow", total(powers), s.new_constant(1 / p, FLOAT32))


class LpPool(OnnxOperator, reads="LpPool"):
    limits = Pool.limits

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        kernel, ceil = tuple(o.attrs.get("kernel_shape", ())), o.expect("ceil_mode", 0, 1)
        op = WindowMean(read_window(o, kernel, ceil=bool(ceil)))
        size = s.new_constant(prod(kernel), FLOAT32)
        return _p_norm(
            s, o, lambda x: spell(s, o, "Mul", add_windowed(s, o, op, x, len(kernel)), size)
        )


class GlobalPool(OnnxOperator, reads="GlobalAveragePool GlobalMaxPool GlobalLpPool"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        if o.type == "GlobalLpPool":
            return _p_norm(s, o, partial(Reduction(function="ReduceSum", over=SPATIAL).added, s, o))
        op = Reduction(function="ReduceMax") if o.type == "GlobalMaxPool" else ReduceMean()
        return s.add(o, op.having(over=SPATIAL), s.operand(o.input(0), FLOAT32))


class ReduceMean(Reduction, reads="ReduceMean"):
    _: KW_ONLY
    function: str = "ReduceMean"
    quants: Quants = None

    def reduce(self, x: Array, axes: Axes) -> Any:
        total = np.asarray(x.sum(axes))
        return div(total, np.array(prod([x.shape[axis] for axis in axes]), total.dtype))

    def sized(self, axes: Axes, shape: Shape, dtype: DType) -> Operator:
        if not (count := prod([shape[axis] for axis in axes])):
            raise ValueError("the mean of no elements is not defined")
        pooled = dtype == FLOAT32 and len(shape) == 4 and axes == (2, 3) and count <= LONG_SUM
        return (
            PooledMean(axes, self.quants) if pooled or self.quants else Reduced("sum", axes, count)
        )

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        shape = known.shapes[node.inputs[0]]
        if (
            self.quants
            and prod([shape[axis] for axis in self.axes_in(node, known)]) > MOST_AVERAGED
        ):
            return _in_float(node, self.quants, known)
        return super().specialise(node, known)

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        return None if clamped else self.having(quants=quants)


class PooledMean(Operator):
    """A mean that runs as a pool: one over an image, which can join a chain, or any in 8 bits."""

    axes: Axes
    quants: Quants

    @property
    def name(self) -> str:
        return "ReduceMean"

    def infer(self, x: Shape) -> Shape:
        return Reduced("sum", self.axes).infer(x)

    def layer_input(self, rank: int) -> str | None:
        return IMAGES if rank == 4 and {*self.axes} <= {2, 3} else None

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        down, across = (image[axis - 2] if axis in self.axes else 1 for axis in (2, 3))
        window = Window((down, across))
        return pooling("average", window, image, node.dtype, self.quants, node.label)

    def lower(self, site: Site, x: View) -> None:
        """Over any axes, as a pool: they become the width, and the axes inside them the channels."""
        b, order = site.b, memory_order(x)
        kept = [axis for axis in order if axis not in self.axes]
        innermost = max(map(order.index, self.axes), default=0)
        outer = [axis for axis in kept if order.index(axis) < innermost]
        inner = kept[len(outer) :]
        if prod([x.shape[axis] for axis in inner]) == 1:
            outer, inner = [], kept
        parts: list[list[int]] = [outer, [], [axis for axis in order if axis in self.axes], inner]
        order = [axis for part in parts for axis in part]
        images, _, width, channels = shape = tuple([prod([x.shape[a] for a in p]) for p in parts])
        x = x.transposed(order)
        source = reshaped(x, shape) or reshaped_copy(b, x, shape)
        result = site.adopt(ordered_temporary(b, site.shape(), x.dtype, order))
        target = reshaped(result.transposed(order), (images, 1, 1, channels))
        assert target, "a dense array takes any shape"
        layer = pooling("average", Window((1, width)), (1, width, channels), x.dtype, self.quants)
        chain(b, [layer._replace(label=b.label)], source, target)
        if source.ref != x.ref:
            b.release(source)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in self.axes
