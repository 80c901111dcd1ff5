"""Rewrites quantised operators as DequantizeLinear, a float operator and QuantizeLinear."""

from collections.abc import Callable
from typing import Any

from ..graph import Name
from .operation import Operation

# Not in ONNX: dequantises an int32 bias by the scales of (bias, input scale, weight scale).
BIAS = "DequantizeBias"


class _Rewrite:
    def __init__(self, o: Operation) -> None:
        self.o = o
        self.made: list[Operation] = []

    def add(self, op: str, *inputs: Name, **attrs: Any) -> Name:
        name = self.o.output, "QDQ", len(self.made)
        self.made.append(Operation(op, inputs, name, attrs, self.o.label))
        return name

    def real(self, at: int, **attrs: Any) -> Name:
        """The input at this position, by the scale and zero point that follow it."""
        return self.add("DequantizeLinear", *map(self.o.input, range(at, at + 3)), **attrs)

    def bias(self, at: int) -> Name:
        return self.o.input(at) and self.add(BIAS, *map(self.o.input, (at, 1, 4)))

    def finish(self, op: str, inputs: list[Name], at: int) -> list[Operation]:
        """`at` is the position of the output's scale; without one, the result stays real."""
        result = self.add(op, *inputs, **self.o.attrs)
        if self.o.input(at):
            # With no zero point, the result has the type of the first 8-bit input.
            like = self.made[0].inputs[0]
            self.add("QuantizeLinear", result, self.o.input(at), self.o.input(at + 1), like=like)
        return [*self.made[:-1], self.made[-1]._replace(output=self.o.output)]


def _conv(r: _Rewrite) -> list[Operation]:
    return r.finish("Conv", [r.real(0), r.real(3, axis=0), r.bias(8)], 6)


def _gemm(r: _Rewrite) -> list[Operation]:
    axis = 0 if r.o.attrs.get("transB") else 1
    r.o.attrs["beta"] = r.o.attrs.get("alpha", 1.0)  # the bias is added before alpha applies
    return r.finish("Gemm", [r.real(0), r.real(3, axis=axis), r.bias(6)], 7)


def _binary(op: str) -> Callable[[_Rewrite], list[Operation]]:
    return lambda r: r.finish(op, [r.real(0, axis=-2), r.real(3, axis=-1)], 6)


def _unary(op: str) -> Callable[[_Rewrite], list[Operation]]:
    def rewrite(r: _Rewrite) -> list[Operation]:
        r.o.expect("channels_last", 0)
        if op == "Softmax":
            r.o.attrs.setdefault("axis", -1)
            r.o.attrs.setdefault("opset", 13)
        return r.finish(op, [r.real(0)], 3)

    return rewrite


def _concat(r: _Rewrite) -> list[Operation]:
    return r.finish("Concat", [r.real(at) for at in range(2, len(r.o.inputs), 3)], 0)


REWRITES: dict[str, Callable[[_Rewrite], list[Operation]]] = {
    "QLinearConv": _conv,
    "QLinearMatMul": _binary("MatMul"),
    "com.microsoft.QGemm": _gemm,
    "com.microsoft.QLinearConcat": _concat,
    **{f"com.microsoft.QLinear{op}": _binary(op) for op in ("Add", "Mul")},
    **{
        f"com.microsoft.QLinear{op}": _unary(op)
        for op in ("GlobalAveragePool", "AveragePool", "Sigmoid", "Softmax")
    },
}


def to_qdq(o: Operation) -> list[Operation]:
    return REWRITES[o.op](_Rewrite(o)) if o.op in REWRITES else [o]
