"""Conv, MatMul and Gemm. Constant weights make a layer, and are packed once for every shape."""

from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FLOAT32, INT32, UINT8, Array
from ...core.builder import Builder
from ...core.views import Shape, View
from ...quant import Quant, largest_sum
from ...steps.convolutions import convolution
from ...steps.epilogue import Epilogue
from ...steps.filters import Filter
from ...steps.layers import Image, Layer
from ...steps.products import multiply
from ...steps.products.operands import Operand
from ...steps.requantising import Quants
from ...steps.window import Window
from ..nodes import IMAGES, ROWS, Context, Known, Node, Operator
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Constant, Name, QuantisedTensor, real, rearranged
from .arithmetic import Add, Mul
from .axes import broadcast
from .base import OnnxOperator
from .conversions import as_tensor
from .numbers import wide
from .views import MatrixTranspose
from .windows import add_windowed, read_window, settled

NO_WEIGHT = np.empty(0, FLOAT32)
# A bias that is not in units of the sum is rounded to them, if that moves the result by less than
# this part of a step.
BIAS_ERROR = 1 / 64


def read_weights(s: Scope, name: Name, role: str) -> Constant:
    value = s.stored(name, role)
    if s.dtype(name) != FLOAT32:
        raise ValueError(f"the type {s.dtype(name)} is not supported")
    if 0 in value.shape:
        raise ValueError(f"its {role} is empty")
    quantised = isinstance(value, QuantisedTensor)
    if name in s.weights or quantised:  # each use may need a copy of its own
        s.budget.spend(f"the {role} {name!r}", value.shape, 1 if quantised else 4)
    s.weights.add(name)
    return value


def _integer_bias(bias: Constant, unit: Array, out_scale: float) -> Array | None:
    """In units of the sum, where that is what the file holds or as good as."""
    if isinstance(bias, QuantisedTensor) and not bias.zero_points.any():
        tolerance = 2**-22 * unit  # a product of scales may have been rounded another way
        if (np.abs(bias.scales - unit) <= tolerance).all():
            return bias.values.astype(INT32)
    exact = real(bias).astype(np.float64) / unit
    whole = np.rint(exact)
    good = (np.abs(whole - exact) * unit < BIAS_ERROR * out_scale) & (np.abs(whole) < 2**31)
    return whole.astype(INT32) if good.all() else None


class Weighted(OnnxOperator):
    weight: Constant  # (out, in / groups, height, width)
    bias: Constant | None
    groups: int = 1
    window: Window = Window()
    rank: int = 4  # of the input and the result; 0 if it may be any
    quants: Quants | None = None  # if it runs in 8 bits
    filter: Filter | None = None  # once it is packed, this stands for the weight and the bias
    channel_axis: ClassVar[int]  # from the end

    @property
    def shape(self) -> Shape:
        return self.filter.shape if self.filter else self.weight.shape

    def output_channels(self, x: Shape) -> int:
        if (channels := x[self.channel_axis]) != (wanted := self.shape[1] * self.groups):
            raise ValueError(f"its weights are for {wanted} channels, not {channels}")
        return self.shape[0]

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        assert self.filter, "the graph is packed"
        return convolution(b, self.filter, self.window, image, node.dtype, label=node.label)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return self.rank or ranks[0]

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) > 1

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        (input, out), weight, bias = quants, self.weight, self.bias
        if not isinstance(weight, QuantisedTensor) or weight.values.itemsize > 1:
            return None
        if any(part.size != len(part) for part in weight[1:]):  # not by output channel
            return None
        scales, zeros = weight.scales.ravel(), weight.zero_points.ravel()
        try:
            quant = Quant(scales, zeros if (zeros != zeros[0]).any() else zeros[0])
            largest_sum(weight.values[0].size, UINT8, input, weight.values.dtype, quant)
        except ValueError:  # a scale is not positive, or the sum too deep for int32
            return None
        unit = input.scales * scales
        if bias is not None and (bias := _integer_bias(bias, unit, out.scale)) is None:
            return None
        return self.having(weight=weight.values, bias=bias, quants=Quants(input, quant, out))


class Conv(Weighted, reads="Conv"):
    channel_axis, takes = -3, IMAGES
    limits = "1 or 2 dimensions; constant weights"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, weight = as_tensor(s, o, o.input(0)), read_weights(s, o.input(1), "weight")
        bias = read_weights(s, o.input(2), "bias") if o.input(2) else None
        kernel, groups = weight.shape[2:], o.attrs.pop("group", 1)
        window, filters = read_window(o, kernel), weight.shape[0]
        if groups < 1 or filters % groups:
            raise ValueError(f"group={groups} does not divide its {filters} filters")
        if bias is not None and bias.shape != (filters,):
            raise ValueError(f"its bias has shape {bias.shape}, but it has {filters} filters")
        if len(kernel) == 1:
            weight = rearranged(weight, lambda a: a[:, :, None])
        return add_windowed(s, o, cls(weight, bias, groups, window), x, len(kernel))

    def specialise(self, node: Node, known: Known) -> list[Node]:
        window = settled(self.window, node, known)
        return [node if window == self.window else node._replace(op=self.having(window=window))]

    def infer(self, x: Shape) -> Shape:
        return x[0], self.output_channels(x), *self.window.output(*x[2:])


class Dense(Weighted):
    """A MatMul or a Gemm with a constant matrix on the right."""

    channel_axis, takes = -1, ROWS

    def infer(self, x: Shape) -> Shape:
        if not x or self.rank not in (0, len(x)):
            raise ValueError("it needs a matrix")
        return *x[:-1], self.output_channels(x)


def _times(value: Constant, factor: float) -> Constant:
    if isinstance(value, QuantisedTensor):
        return value._replace(scales=value.scales * np.float32(factor))
    return value if factor == 1 else real(value) * np.float32(factor)


def as_matrices(left: View, right: View, out: View) -> tuple[View, View, View]:
    """A MatMul's views, with a vector as a row or a column."""
    if len(right.shape) == 1:
        right, out = right.with_axis(1), out.with_axis(len(out.shape))
    if len(left.shape) == 1:
        left, out = left.with_axis(0), out.with_axis(-1)
    return left, right, out


class MatMul(OnnxOperator, reads="MatMul"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return Gemm().add_to(s, o, rank=0)

    def evaluate(self, c: Context, a: Array, b: Array) -> Any:
        c.check_room(self.infer(a.shape, b.shape))
        return wide(a) @ wide(b)

    def infer(self, a: Shape, b: Shape) -> Shape:
        if not a or not b or a[-1] != b[-2:][0]:
            raise ValueError("their inner sizes differ")
        return broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())

    def lower(self, site: Site, left: View, right: View) -> None:
        left, right, out = as_matrices(left, right, site.make())
        multiply(
            site.b, Operand(left), Operand(right.mT), out, Epilogue(), may_round=site.b.may_round
        )

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) > 2 and min(map(len, shapes)) > 1


class Gemm(OnnxOperator, reads="Gemm"):
    """From opset 29, A may have any rank."""

    alpha: float = 1
    beta: float = 1
    transA: int = 0
    transB: int = 0

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return cls.parse(o).add_to(s, o, rank=2 if o.opset < 29 else 0)

    def add_to(self, s: Scope, o: Operation, rank: int) -> Name:
        def scaled(x: Name, factor: float) -> Name:
            return x if factor == 1 else s.add(o, Mul(), x, s.new_constant(factor, FLOAT32))

        a, b, c = as_tensor(s, o, o.input(0)), o.input(1), o.input(2) if self.beta else ""
        a = s.add(o, MatrixTranspose(), a) if self.transA else a
        if b in s.constants and len(s.constants[b].shape) == 2:
            weight, bias = _times(read_weights(s, b, "weight"), self.alpha), None
            weight = rearranged(weight, lambda w: (w if self.transB else w.T)[:, :, None, None])
            outputs = weight.shape[0]
            if c in s.constants and s.constants[c].shape in ((outputs,), (1, outputs)):
                bias, c = rearranged(_times(read_weights(s, c, "bias"), self.beta), np.ravel), ""
            y = s.add(o, Dense(weight, bias, rank=rank), a)
        else:
            b = as_tensor(s, o, b)
            b = s.add(o, MatrixTranspose(), b) if self.transB else b
            y = scaled(s.add(o, MatMul(), a, b), self.alpha)
        return s.add(o, Add(), y, scaled(s.operand(c, FLOAT32), self.beta)) if c else y

    def evaluate(self, c: Context, a: Array, b: Array, addend: Array | None = None) -> Any:
        def scaled(x: Any, factor: float) -> Any:
            return x if factor == 1 else x * factor  # large integers stay exact

        if b.ndim != 2 or (a.ndim != 2 and c.opset < 29):
            raise ValueError("it needs matrices")
        a, b = a.mT if self.transA and a.ndim > 1 else a, b.T if self.transB else b
        y = scaled(MatMul().evaluate(c, a, b), self.alpha)
        if addend is None or not self.beta:
            return y
        return y + np.broadcast_to(scaled(wide(addend), self.beta), y.shape)
