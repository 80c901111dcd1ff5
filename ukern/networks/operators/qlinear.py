"""ONNX's quantised operators, each read as DequantizeLinear, a float operator and QuantizeLinear."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import INT32
from ..scope import Operation, Scope, Unknown
from ..tensors import Name, QuantisedTensor
from .base import OnnxOperator, spell


def _real(s: Scope, o: Operation, at: int, axis: int = 1) -> Name:
    """The input at this position, by the scale and zero point that follow it."""
    return spell(s, o, "DequantizeLinear", *map(o.input, range(at, at + 3)), axis=axis)


def _bias(s: Scope, o: Operation, at: int) -> Name:
    """An int32 input whose scale is the product of the input's and the weight's."""
    if not o.input(at):
        return ""
    bias, input_scale, weight_scale = (s.constant(o.input(i), "bias") for i in (at, 1, 4))
    if bias.dtype != INT32:
        raise ValueError(f"its bias must be int32, not {bias.dtype}")
    bias = np.atleast_1d(bias)
    scales = (input_scale * weight_scale).reshape(*[1] * (bias.ndim - 1), -1)
    return s.new_constant(QuantisedTensor(bias, scales, np.zeros([1] * bias.ndim, INT32)))


def _gemm(s: Scope, o: Operation) -> list[Name]:
    o.attrs["beta"] = o.attrs.get("alpha", 1.0)  # the bias is added before alpha applies
    return [_real(s, o, 0), _real(s, o, 3, 0 if o.attrs.get("transB") else 1), _bias(s, o, 6)]


def _binary(s: Scope, o: Operation) -> list[Name]:
    return [_real(s, o, 0, -2), _real(s, o, 3, -1)]


def _unary(s: Scope, o: Operation) -> list[Name]:
    o.expect("channels_last", 0)
    return [_real(s, o, 0)]


def _softmax(s: Scope, o: Operation) -> list[Name]:
    o.attrs.update({"axis": -1, "opset": 13} | o.attrs)
    return _unary(s, o)


UNARY = "GlobalAveragePool", "AveragePool", "Sigmoid", "LeakyRelu"
# The float operator, its inputs, and the position of the result's scale.
FORMS: dict[str, tuple[str, Callable[[Scope, Operation], list[Name]], int]] = {
    "QLinearConv": ("Conv", lambda s, o: [_real(s, o, 0), _real(s, o, 3, 0), _bias(s, o, 8)], 6),
    "QLinearMatMul": ("MatMul", _binary, 6),
    "com.microsoft.QGemm": ("Gemm", _gemm, 7),
    "com.microsoft.QLinearConcat": (
        "Concat", lambda s, o: [_real(s, o, at) for at in range(2, len(o.inputs), 3)], 0,
    ),
    "com.microsoft.QLinearSoftmax": ("Softmax", _softmax, 3),
    **{f"com.microsoft.QLinear{op}": (op, _binary, 6) for op in ("Add", "Mul")},
    **{f"com.microsoft.QLinear{op}": (op, _unary, 3) for op in UNARY},
}  # fmt: skip


class QLinear(OnnxOperator, reads=" ".join(FORMS)):
    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        type, operands, at = FORMS[o.type]
        inputs, opset = operands(s, o), o.attrs.pop("opset", o.opset)
        y = spell(s, o._replace(opset=opset), type, *inputs, **o.attrs)
        o.attrs.clear()
        if not o.input(at):  # the result stays real
            return y
        # With no zero point, the result has the type of the first 8-bit input.
        if not o.input(at + 1) and (first := o.input(0 if at else 2)) in s.refused:
            raise Unknown
        zero = o.input(at + 1) or s.new_constant(0, s.dtype(first))
        return spell(s, o, "QuantizeLinear", y, o.input(at), zero)


class DynamicQuantizeLSTM(OnnxOperator, reads="com.microsoft.DynamicQuantizeLSTM"):
    refusal = "recurrent layers are not supported"
