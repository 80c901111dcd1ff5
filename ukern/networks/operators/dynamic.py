"""Dynamic quantisation: DynamicQuantizeLinear, and the integer products that read its results."""

from math import prod
from typing import ClassVar

import numpy as np

from ...core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ...core.builder import Builder
from ...core.views import Shape, View
from ...quant import LiveQuant
from ...steps.epilogue import Epilogue
from ...steps.integer_layers import IntegerFilter, IntegerWeights, convolve, dense
from ...steps.layers import Algorithm, Image, Layer
from ...steps.products import multiply
from ...steps.products.operands import Operand
from ...steps.ranges import quantise_by_range
from ...steps.relayout import relayout, staged
from ...steps.window import Window
from ..nodes import BOUNDS, ROWS, Known, Node
from ..placement import Site, coincide, memory_order, ordered_temporary, ordered_view
from ..scope import Operation, Scope, Unknown
from ..tensors import Name
from .base import OnnxOperator, read_operation, spell
from .mapped import cast
from .weighted import MatMul, as_matrices
from .windows import add_windowed, read_window, settled


class DynamicQuantise(OnnxOperator, reads="DynamicQuantizeLinear"):
    """One scale serves the whole tensor, so the items of a batch depend on each other."""

    sets_type = measures = True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        x = s.operand(o.input(0), FLOAT32)
        outputs = {s.new_name(): dtype for dtype in (UINT8, FLOAT32, UINT8)}
        s.nodes.append(Node(cls(), (x,), tuple(outputs), tuple(outputs.values()), o.label))
        s.types |= outputs
        return list(outputs)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return ranks[0]

    def infer(self, x: Shape) -> list[Shape]:
        return [x, (), ()]

    def lower(self, site: Site, x: View) -> None:
        b, order, source = site.b, memory_order(x), x
        if not coincide(x, ordered_view(x.shape, FLOAT32, order, x.offset)._replace(slot=x.slot)):
            relayout(b, x, source := ordered_temporary(b, x.shape, FLOAT32, order))
        y = site.adopt(ordered_temporary(b, x.shape, UINT8, order))
        scale, zero = site.make(output=1), site.make(output=2)
        quantise_by_range(b, source, site.placement.views[BOUNDS], y, scale, zero)
        if source is not x:
            b.release(source)


def _bytes(s: Scope, o: Operation, at: int) -> tuple[Name, Name]:
    """An 8-bit input and its zero point, which is two inputs further on."""
    if not s.refused.isdisjoint(o.inputs):
        raise Unknown
    x, dtype = s.operand(o.input(at), UINT8, INT8), s.dtype(o.input(at))
    zero = o.input(at + 2) or s.new_constant(0, dtype)
    if s.dtype(zero) != dtype:
        raise ValueError(f"its zero point is {s.dtype(zero)}, but its values are {dtype}")
    return x, zero


def _weights(s: Scope, o: Operation, axis: int) -> tuple[Array, Array]:
    """The constant second input, and its zero points: one, or one for each index of this axis."""
    values = s.constant(o.input(1), "weight")
    if values.dtype not in (UINT8, INT8):
        raise ValueError(f"the type {values.dtype} is not supported")
    zeros = s.constant(o.input(3), "weight's zero point") if o.input(3) else values.dtype.type(0)
    if zeros.dtype != values.dtype:
        raise ValueError(f"its zero point is {zeros.dtype}, but its values are {values.dtype}")
    if not values.size:
        raise ValueError("its weight is empty")
    if zeros.size not in (1, values.shape[axis]):
        raise ValueError(f"{zeros.shape} zero points do not fit weights of shape {values.shape}")
    s.budget.spend(f"the weight {o.input(1)!r}", values.shape if o.input(1) in s.weights else (0,))
    s.weights.add(o.input(1))
    return values, np.ravel(zeros)


def _has_one_value(s: Scope, name: Name) -> bool:
    """Whether a zero point is known to, before any shape is."""
    if name in s.constants:
        return prod(s.constants[name].shape) == 1
    name = s.renamed.get(name, name)
    return any(n.op.measures and n.outputs[2] == name for n in reversed(s.nodes))


class IntegerLayer(OnnxOperator):
    """Constant weights. It takes bytes and their zero point, and gives int32; or with their scale as
    well, float32."""

    weights: IntegerWeights | None  # until `filter` stands for them
    outputs: int
    channels: int
    scales: Array | None = None  # of the weights: one, or one for each output
    bias: Array | None = None
    filter: IntegerFilter | None = None
    channel_axis: ClassVar[int]  # from the end

    def check(self, x: Shape, zero: Shape) -> None:
        if prod(zero) != 1:
            raise ValueError(f"its input must have one zero point, not an array of shape {zero}")
        if (channels := x[self.channel_axis] if x else 0) != self.channels:
            raise ValueError(f"its weights are for {self.channels} channels, not {channels}")

    def operands(self, b: Builder, x: View, *quant: View) -> tuple[Operand, Operand]:
        assert self.filter, "the graph is packed"
        zero, *scale = [view.as_strided((1,), (view.dtype.itemsize,)) for view in quant]
        live = LiveQuant(zero, scale[0] if scale else None)
        scales = self.scales
        if scales is not None and scales.size > 1:
            scales = scales.reshape(self.filter.sums.shape)
        return Operand(x, live=live), self.filter.operand(b, scales)

    def epilogue(self, b: Builder) -> Epilogue:
        return Epilogue(None if self.bias is None else b.shared(self.bias))


class IntegerDense(IntegerLayer):
    channel_axis, takes = -1, ROWS

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return ranks[0]

    def infer(self, x: Shape, zero: Shape, *scale: Shape) -> Shape:
        self.check(x, zero)
        return *x[:-1], self.outputs

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        def lower(b: Builder, layer: Layer, x: View, y: View) -> None:
            dense(b, *self.operands(b, x, *layer.operands), y, layer.epilogue)

        algorithm = Algorithm("integer_dense", lambda *_: 0, lower, is_product=True)
        shape = 1, 1, self.outputs
        return Layer(
            algorithm, image, shape, node.dtype, label=node.label, epilogue=self.epilogue(b)
        )


class ConvInteger(IntegerLayer, reads="ConvInteger"):
    window: Window = Window()
    channel_axis = -3
    limits = "1 or 2 dimensions; constant weights"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        (x, zero), (values, zeros) = _bytes(s, o, 0), _weights(s, o, 0)
        kernel, groups = values.shape[2:], o.attrs.pop("group", 1)
        window, (outputs, channels) = read_window(o, kernel), values.shape[:2]
        if groups < 1 or outputs % groups:
            raise ValueError(f"group={groups} does not divide its {outputs} filters")
        rows = np.moveaxis(values, 1, -1).reshape(groups, outputs // groups, -1)
        op = cls(IntegerWeights(rows, zeros), outputs, channels * groups, window=window)
        return add_windowed(s, o, op, x, len(kernel), s.operand(zero), result=INT32)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return 4

    def specialise(self, node: Node, known: Known) -> list[Node]:
        window = settled(self.window, node, known)
        return [node if window == self.window else node._replace(op=self.having(window=window))]

    def infer(self, x: Shape, zero: Shape, *scale: Shape) -> Shape:
        self.check(x, zero)
        return x[0], self.outputs, *self.window.output(*x[2:])

    def lower(self, site: Site, x: View, *quant: View) -> None:
        b, nhwc = site.b, (0, 2, 3, 1)
        y = site.adopt(ordered_temporary(b, site.shape(), site.dtypes[0], nhwc)).transposed(nhwc)
        convolve(b, *self.operands(b, x.transposed(nhwc), *quant), y, self.window, self.epilogue(b))


def _check_zeros(zeros: Shape, matrix: Shape, axis: int) -> None:
    """They are one number, a vector, or shaped like the matrices but for `axis`, which is K."""
    stacked = list(matrix)
    stacked[axis if len(matrix) > 1 else 0] = 1
    vector = (matrix[-3 - axis],) if len(matrix) > 1 else ()
    if prod(zeros) != 1 and zeros not in (vector, tuple(stacked)):
        raise ValueError(f"{zeros} zero points do not fit an operand of shape {matrix}")


class MatMulInteger(OnnxOperator, reads="MatMulInteger"):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        (a, a_zero), b = _bytes(s, o, 0), s.constants.get(o.input(1))
        fixed = b is not None and len(b.shape) == 2 and 0 not in b.shape
        if fixed and (not o.input(3) or o.input(3) in s.constants) and _has_one_value(s, a_zero):
            values, zeros = _weights(s, o, 1)
            layer = IntegerDense(IntegerWeights(values.T[None], zeros), *values.shape[::-1])
            return s.add(o, layer, a, s.operand(a_zero), dtype=INT32)
        right, b_zero = _bytes(s, o, 1)
        return s.add(o, cls(), a, right, s.operand(a_zero), s.operand(b_zero), dtype=INT32)

    def infer(self, a: Shape, b: Shape, a_zero: Shape, b_zero: Shape) -> Shape:
        shape = MatMul().infer(a, b)
        _check_zeros(a_zero, a, -1)
        _check_zeros(b_zero, b, -2)
        return shape

    def lower(self, site: Site, left: View, right: View, a_zero: View, b_zero: View) -> None:
        b, (left, right, out) = site.b, as_matrices(left, right, site.make())
        dense = [staged(b, zeros) for zeros in (a_zero, b_zero)]
        sides = []
        for view, zeros in zip((left, right.mT), dense, strict=True):
            count = prod(zeros.shape)
            stacked = count > 1 and len(zeros.shape) > 1
            shape = view.shape[:-1] if stacked else (count,)
            live = LiveQuant(ordered_view(shape, UINT8, range(len(shape)), zeros.offset))
            sides.append(Operand(view, live=live))
        multiply(b, sides[0], sides[1], out, Epilogue())
        for zeros in dense:
            b.release(zeros)


FUSED = "com.microsoft.DynamicQuantizeMatMul com.microsoft.MatMulIntegerToFloat"


class FusedMatMulInteger(OnnxOperator, reads=FUSED):
    """Spelled out as `quantize_dynamic` has it, which a pass then joins again."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        if o.type.endswith("ToFloat"):
            a, b, a_scale, b_scale, a_zero, b_zero, bias = map(o.input, range(7))
        else:
            x, b, b_scale, b_zero, bias = map(o.input, range(5))
            quantise = Operation("DynamicQuantizeLinear", (x,), o.outputs, {}, o.label, o.opset)
            a, a_scale, a_zero = read_operation(s, quantise)
        sums = cast(s, o, spell(s, o, "MatMulInteger", a, b, a_zero, b_zero), FLOAT32)
        y = spell(s, o, "Mul", sums, spell(s, o, "Mul", a_scale, b_scale))
        return spell(s, o, "Add", y, bias) if bias else y
