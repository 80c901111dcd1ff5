"""Definitions, in ONNX's own text, for those forms of an operator that are too rare for a kernel."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import onnx.parser
from onnx import FunctionProto

from ...core.arrays import FLOAT32
from ..scope import Operation, Scope

OPSET = 18  # of a definition, unless it states its own


def _function(text: str, opset: int = OPSET) -> FunctionProto:
    return onnx.parser.parse_function(f'<domain: "ukern", opset_import: ["": {opset}]> f {text}')


def _along(axis: int) -> str:
    """Makes `along`, the shape with which a vector broadcasts along this axis of `x`."""
    return f"""
        from_axis = Shape <start = {axis}> (x)  rank = Shape(from_axis)
        one = Constant <value_ints = [1]> ()  all = Constant <value_ints = [-1]> ()
        later = Sub(rank, one)  ones = Expand(one, later)  along = Concat <axis = 0> (all, ones)"""


def _standardisation(s: Scope, o: Operation, needed: Collection[str]) -> FunctionProto | None:
    """Of constants, or by its own statistics: so PyTorch standardises weights, as in NFNet."""
    training = o.attrs.get("training_mode")
    if not training and (any(o.outputs[1:]) or not s.is_known(o.input(0))):
        return None
    statistics = """mean = Identity(old_mean)  variance = Identity(old_variance)
        means = Reshape(mean, along)  centred = Sub(x, means)"""
    if training:
        statistics = """
        by_channel = Constant <value_ints = [0, 0, -1]> ()  axes = Constant <value_ints = [0, 2]> ()
        rows = Reshape(x, by_channel)  means = ReduceMean(rows, axes)
        apart = Sub(rows, means)  squares = Mul(apart, apart)
        mean = Reshape(means, all)  variance = ReduceMean <keepdims = 0> (squares, axes)
        shape = Shape(x)  centred = Reshape(apart, shape)"""
    return _function(f"""<epsilon: float = 1e-5, momentum: float = 0.9>
        (x, gain, bias, old_mean, old_variance) => (y, new_mean, new_variance) {{ {_along(1)} {statistics}
        e = Constant <value_float: float = @epsilon> ()  epsilon = CastLike(e, x)
        padded = Add(variance, epsilon)  deviation = Sqrt(padded)  scale = Div(gain, deviation)
        scales = Reshape(scale, along)  biases = Reshape(bias, along)
        scaled = Mul(centred, scales)  y = Add(scaled, biases)
        m = Constant <value_float: float = @momentum> ()  momentum = CastLike(m, x)
        a = Sub(old_mean, mean)  b = Mul(a, momentum)  new_mean = Add(mean, b)
        c = Sub(old_variance, variance)  d = Mul(c, momentum)  new_variance = Add(variance, d) }}""")


def _dropout_mask(s: Scope, o: Operation, needed: Collection[str]) -> FunctionProto | None:
    if o.opset < 10 or len(o.outputs) < 2 or o.outputs[1] not in needed:  # earlier, it was a float
        return None
    return _function("""(x, ratio, training) => (y, mask) {
        y = Dropout(x, ratio, training)  shape = Shape(y)
        kept = Constant <value = bool {1}> ()  mask = Expand(kept, shape) }""")


def _volume_pool(s: Scope, o: Operation, needed: Collection[str]) -> FunctionProto | None:
    """Pools each plane, and then across the planes."""
    if len(o.attrs.get("kernel_shape", ())) != 3 or any(name in needed for name in o.outputs[1:]):
        return None
    if o.attrs.get("ceil_mode") and o.attrs.get("count_include_pad"):
        return None  # onnx's tests and ONNX Runtime count the last windows differently
    function = _function(
        f"""(x) => (y, indices) {{
        first = Constant <value = int64[3] {{0, 1, 2}}> ()  last = Constant <value = int64[2] {{3, 4}}> ()
        stack = Constant <value = int64[2] {{0, -1}}> ()  rest = Constant <value = int64[1] {{-1}}> ()
        same = Constant <value = int64[3] {{0, 0, 0}}> ()  sides = Constant <value = int64[2] {{2, 3}}> ()
        shape = Shape(x)  plane = Gather(shape, last)  as_planes = Concat <axis = 0> (stack, plane)
        planes = Reshape(x, as_planes)  pooled = {o.type}(planes)
        outer = Gather(shape, first)  as_columns = Concat <axis = 0> (outer, rest)
        columns = Reshape(pooled, as_columns)  both = {o.type}(columns)
        smaller = Shape(pooled)  side = Gather(smaller, sides)  volume = Concat <axis = 0> (same, side)
        y = Reshape(both, volume) }}""",
        o.opset,
    )
    within, across = (node.attribute for node in function.node if node.op_type == o.type)
    for name, value in o.attrs.items():
        halves = value, value
        if name == "pads":
            halves = value[1:3] + value[4:], [*value[:1], 0, *value[3:4], 0]
        elif isinstance(value, list):
            halves = value[1:], [*value[:1], 1]
        within.append(onnx.helper.make_attribute(name, halves[0]))
        across.append(onnx.helper.make_attribute(name, halves[1]))
    return function


def _per_axis(
    quantises: bool, s: Scope, o: Operation, needed: Collection[str]
) -> FunctionProto | None:
    """Data with a scale for each channel is converted in float arithmetic."""
    scale, dtype = s.constants.get(o.input(1)), s.dtype(o.input(2))
    if o.input(0) not in s.types or not isinstance(scale, np.ndarray) or scale.size == 1:
        return None
    if scale.ndim != 1 or scale.dtype != FLOAT32 or dtype not in (np.uint8, np.int8):
        return None
    if any(value for name, value in o.attrs.items() if name not in ("axis", "saturate")):
        return None
    steps = "f = Cast <to = 1> (x)  centred = Sub(f, zeros)  y = Mul(centred, scales)"
    if quantises:
        steps = f"""
            low = Constant <value_float = {np.iinfo(dtype).min}.0> ()
            high = Constant <value_float = {np.iinfo(dtype).max}.0> ()
            steps = Div(x, scales)  whole = Round(steps)  moved = Add(whole, zeros)
            held = Clip(moved, low, high)  y = CastLike(held, zero)"""
    return _function(f"""(x, scale, zero) => (y) {{ {_along(o.attrs.get("axis", 1))}
        scales = Reshape(scale, along)  z = Cast <to = 1> (zero)  zeros = Reshape(z, along)
        {steps} }}""")


# Each gives a definition if the node has its form. `needed` has the outputs that something reads.
RARE_FORMS: dict[str, Callable[[Scope, Operation, Collection[str]], FunctionProto | None]] = {
    "AveragePool": _volume_pool,
    "BatchNormalization": _standardisation,
    "DequantizeLinear": partial(_per_axis, False),
    "Dropout": _dropout_mask,
    "LpPool": _volume_pool,
    "MaxPool": _volume_pool,
    "QuantizeLinear": partial(_per_axis, True),
}
