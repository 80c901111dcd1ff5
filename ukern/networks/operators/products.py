"""MatMul and Gemm. With a constant matrix on the right, either is a dense layer."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...core.views import Shape, View
from ...steps.epilogue import Epilogue
from ...steps.products import multiply
from ...steps.products.operands import Operand
from ..nodes import Context
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Constant, Name, QuantisedTensor, rearranged
from .arithmetic import Add, Mul
from .axes import broadcast
from .base import OnnxOperator
from .conversions import as_tensor
from .numbers import wide
from .views import MatrixTranspose
from .weighted import Dense, read_weights


def _times(value: Constant, factor: float) -> Constant:
    if isinstance(value, QuantisedTensor):
        return value._replace(scales=value.scales * np.float32(factor))
    return value if factor == 1 else value * np.float32(factor)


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
        out = site.make()
        if len(right.shape) == 1:
            right, out = right.with_axis(1), out.with_axis(len(out.shape))
        if len(left.shape) == 1:
            left, out = left.with_axis(0), out.with_axis(-1)
        multiply(site.b, Operand(left), Operand(right.mT), out, Epilogue())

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
