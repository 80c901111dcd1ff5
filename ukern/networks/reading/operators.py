"""One reader for each supported ONNX operator. It returns the tensor or constant that results."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from ...core.arrays import FLOAT32, INT8, UINT8, Array
from ..graph import BYTES, Name, Stored
from .file import numpy_type
from .layers import read_conv, read_normalisation, read_pool, read_product
from .operation import Operation
from .operator_form import BIAS
from .quantisation import as_tensor, read_bias, read_dequantise, read_quantise, unsigned_quant
from .scope import Scope

Reader = Callable[[Scope, Operation], Name | Array | Stored]
LARGEST = float(np.finfo(FLOAT32).max)


def _elementwise(s: Scope, o: Operation) -> Name:
    return s.add(o, o.op, *[as_tensor(s, o, name) for name in o.inputs])


def _sum(s: Scope, o: Operation) -> Name:
    first, *rest = [as_tensor(s, o, name) for name in o.inputs]
    return reduce(lambda a, b: s.add(o, "Add", a, b), rest, s.add(o, "Identity", first))


def _clip(s: Scope, o: Operation) -> Name:
    low, high = 0.0, np.inf
    if o.op == "Clip":
        low, high = (
            s.number(o.input(i), role) if o.input(i) else o.attrs.pop(role, default)
            for i, role, default in ((1, "min", -LARGEST), (2, "max", LARGEST))
        )
        if np.isnan(low) or np.isnan(high):
            raise ValueError("a bound of NaN is not supported")
        low = min(low, high)
    x, dtype = s.operand(o.input(0)), s.dtype(o.input(0))
    if dtype == FLOAT32:
        return s.add(o, "Clip", x, clamp=(low, high))
    up = 128 * (dtype == INT8)
    table = np.clip(BYTES.astype(float), low + up, high + up).astype(UINT8)
    return s.add(o, "Lookup", x, dtype=dtype, table=table)


def _hard_sigmoid(s: Scope, o: Operation) -> Name:
    alpha, beta = o.attrs.pop("alpha", 0.2), o.attrs.pop("beta", 0.5)
    return s.add(o, o.op, s.operand(o.input(0), FLOAT32), alpha=alpha, beta=beta)


def _mean(s: Scope, o: Operation) -> Name:
    x = s.operand(o.input(0), FLOAT32)
    if o.op == "GlobalAveragePool":
        return s.add(o, "Mean", x, keepdims=True)
    axes = s.parameter(o, 1, "axes") or [s.new_constant([], np.int64)]
    keepdims, noop = o.expect("keepdims", 1, 0), o.expect("noop_with_empty_axes", 0, 1)
    return s.add(o, "Mean", x, *axes, keepdims=bool(keepdims), empty_is_all=not noop)


def _softmax(s: Scope, o: Operation) -> Name:
    old = o.attrs.pop("opset", s.opset) < 13
    axis = int(o.attrs.pop("axis", 1 if old else -1))
    return s.add(o, o.op, s.operand(o.input(0), FLOAT32), axis=axis, flatten=old)


def _moved(s: Scope, o: Operation, op: str, *parameters: Name, **attrs: object) -> Name:
    """An operator that only moves elements, and so takes every type."""
    x = o.input(0)
    return s.add(o, op, s.operand(x), *parameters, dtype=s.dtype(x), **attrs)


def _pad(s: Scope, o: Operation) -> Name:
    mode = o.expect("mode", "constant", "edge", "reflect", "wrap")
    value = s.number(o.input(2), "constant_value") if o.input(2) else o.attrs.pop("value", 0)
    value += 128 * (s.dtype(o.input(0)) == INT8)
    parameters = s.parameter(o, 1, "pads") + s.parameter(o, 3, "axes")
    return _moved(s, o, o.op, *parameters, mode=mode, value=value)


def _concat(s: Scope, o: Operation) -> Name:
    dtype = s.dtype(next((name for name in o.inputs if name in s.types), o.input(0)))
    parts = [s.operand(name, dtype) for name in o.inputs]
    return s.add(o, o.op, *parts, dtype=dtype, axis=int(o.attrs.pop("axis")))


def _transpose(s: Scope, o: Operation) -> Name | Stored:
    perm = tuple(o.attrs.pop("perm")) if "perm" in o.attrs else None
    if perm is not None and sorted(perm) != list(range(len(perm))):
        raise ValueError(f"perm={list(perm[:32])} is not a permutation")
    if isinstance(weights := s.constants.get(o.input(0)), Stored):
        return weights.moved(lambda a: a.transpose(perm))
    return _moved(s, o, o.op, perm=perm)


def _reshape(s: Scope, o: Operation) -> Name:
    return _moved(s, o, o.op, *s.parameter(o, 1, "shape"), allowzero=o.expect("allowzero", 0, 1))


def _identity(s: Scope, o: Operation) -> Name | Array | Stored:
    if o.op == "Dropout":
        o.attrs.pop("ratio", None), o.attrs.pop("seed", None)  # they concern training alone
        if o.input(2) and s.number(o.input(2), "training_mode"):
            raise ValueError("training_mode is not supported")
    x = o.input(0)
    return s.constants[x] if x in s.constants else _moved(s, o, "Identity")


def _cast(s: Scope, o: Operation) -> Name:
    o.attrs.pop("saturate", None), o.attrs.pop("round_mode", None)  # for 8-bit floats alone
    x, source = o.input(0), s.dtype(o.input(0))
    target = numpy_type(o.attrs.pop("to")) if o.op == "Cast" else s.dtype(o.input(1))
    if source == target or x in s.refused:
        return _moved(s, o, "Identity")
    if target != FLOAT32:
        raise ValueError(f"a cast from {source} to {target} is not supported")
    return s.add(o, "Dequantise", s.operand(x), quant=unsigned_quant(1.0, 0, source))


READERS: dict[str, Reader] = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "HardSwish", "Sigmoid"), _elementwise),
    **dict.fromkeys(("Relu", "Clip"), _clip),
    **dict.fromkeys(("Gemm", "MatMul"), read_product),
    **dict.fromkeys(("MaxPool", "AveragePool"), read_pool),
    **dict.fromkeys(("GlobalAveragePool", "ReduceMean"), _mean),
    **dict.fromkeys(("Identity", "Dropout"), _identity),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    **dict.fromkeys(
        ("Squeeze", "Unsqueeze"), lambda s, o: _moved(s, o, o.op, *s.parameter(o, 1, "axes"))
    ),
    "Flatten": lambda s, o: _moved(s, o, o.op, axis=o.attrs.pop("axis", 1)),
    "Conv": read_conv,
    "BatchNormalization": read_normalisation,
    "HardSigmoid": _hard_sigmoid,
    "Sum": _sum,
    "Softmax": _softmax,
    "Pad": _pad,
    "Concat": _concat,
    "Transpose": _transpose,
    "Reshape": _reshape,
    "QuantizeLinear": read_quantise,
    "DequantizeLinear": read_dequantise,
    BIAS: read_bias,
}
