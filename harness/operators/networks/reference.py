"""Runs an ONNX model node by node, with nothing fused and none of the library's arithmetic or passes.

An operator between DequantizeLinear and QuantizeLinear runs on the 8-bit values, by the models that
the kernels are held to, so a model that is all integers has one right answer.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ukern import Quant
from ukern.core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ukern.steps.requantising import Quants

from ...families import qadd, qmul
from ...families.quantise import dequantise_model, quantise_model
from ...trial import largest_finite
from .description import Description, Step
from .formulas import apply, convolved, pooled

FLOAT_ERROR = 1e-4  # of the largest result
HALF_ERRORS = {"float16": 2**-9, "bfloat16": 2**-6}  # two steps of each
# Floats that are quantised may lie this part of a step from ours, and so may round the other way.
NUDGE = 1 / 64
MOVERS = {"Concat", "Flatten", "MaxPool", "Pad", "Reshape", "Squeeze", "Transpose"}
MOVERS |= {"Unsqueeze", "Relu", "Clip", "Cast", "Dropout"}  # none of them rounds
TABULATED = {"Add", "Sub", "Mul", "Div", "HardSigmoid", "HardSwish", "Sigmoid", "Relu", "Clip"}
TABULATED |= {"Tanh"}
Quantised = Callable[[Quant], Array]


class Value(NamedTuple):
    real: Callable[[], Array]
    exact: bool = True  # any right implementation has these bits
    stored: Array | None = None  # what it was dequantised from, with int8 data moved up to uint8,
    quant: Any = None  # and how: a Quant, or a constant's scales, zero points and axis
    quantised: Quantised | None = None  # its exact uint8 form, if it has one
    tabular: bool = False  # it is a constant, or an elementwise function of 8-bit values
    clamps: bool = False  # `quantised` stays exact with a clamp after it


def _as_qdq(step: Step) -> Iterator[Step]:
    """QLinear operators and QGemm, as the specification explains them."""
    op, (y, *_), attrs = step.op.removeprefix("QLinear"), step.outputs, step.attrs
    if op == step.op != "QGemm":
        yield step
        return
    given, op = step.inputs + ("",) * 9, op.removeprefix("Q")
    binary = op in ("Conv", "Gemm", "MatMul", "Add", "Mul")
    starts = range(2, len(step.inputs), 3) if op == "Concat" else (0, 3)[: 1 + binary]
    out = {"Concat": 0, "Gemm": 7}.get(op, 3 + 3 * binary)
    names, axis = [f"{y}/{at}" for at in starts], 0 if op == "Conv" or attrs.get("transB") else -1
    for at, name in zip(starts, names, strict=True):
        yield Step("DequantizeLinear", given[at : at + 3], (name,), {"axis": axis})
    if op in ("Conv", "Gemm") and (bias := given[8 if op == "Conv" else 6]):
        yield Step("Mul", (given[1], given[4]), (f"{y}/unit",), {})
        yield Step("DequantizeLinear", (bias, f"{y}/unit"), (f"{y}/bias",), {"axis": -1})
        names.append(f"{y}/bias")
    usual = {"Gemm": {"beta": attrs.get("alpha", 1)}, "Softmax": {"axis": -1, "opset": 13}}
    yield Step(op, tuple(names), (f"{y}/real" if given[out] else y,), usual.get(op, {}) | attrs)
    if given[out]:
        zero = given[out + 1] or given[starts[0] + 2]
        yield Step("QuantizeLinear", (f"{y}/real", given[out], zero), (y,), {})


def _unsigned(x: Array) -> Array:
    return x.view(UINT8) ^ 128 if x.dtype == INT8 else x


def _along(vector: Array, x: Array, axis: int) -> Array:
    return vector.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim)) if vector.size > 1 else vector


def _dequantised(attrs: Any, x: Array, scale: Array, zero: Any = None) -> Value:
    zero, axis = np.zeros((), x.dtype) if zero is None else zero, attrs.get("axis", 1)
    if scale.size == zero.size == x.itemsize == 1:
        quant, stored = Quant(scale, _unsigned(zero)), _unsigned(x)
        floats = cache(lambda: dequantise_model(stored, quant))
        return Value(floats, stored=stored, quant=quant, tabular=True)

    def real() -> Array:
        centred = x.astype(np.int64) - _along(zero, x, axis)
        return np.asarray(centred.astype(FLOAT32) * _along(scale, x, axis))

    return Value(real, True, x, (scale.ravel(), zero.ravel(), axis % max(x.ndim, 1)))


def _quantised(attrs: Any, nudge: float, x: Value, scale: Array, zero: Any = None) -> Array:
    signed = attrs.get("output_dtype") == 3 or (zero is not None and zero.dtype == INT8)
    zero = np.zeros((), INT8 if signed else UINT8) if zero is None else zero
    if scale.size > 1:  # of weights
        real, axis, limits = x.real(), attrs.get("axis", 1), np.iinfo(zero.dtype)
        steps = np.rint(real / _along(scale, real, axis)) + _along(zero, real, axis)
        return np.asarray(steps.clip(limits.min, limits.max), zero.dtype)
    quant = Quant(scale, _unsigned(zero))
    if x.quantised:
        y = x.quantised(quant)
    else:
        y = quantise_model(x.real() + (0 if x.exact else nudge * quant.scale), quant, UINT8)
    return np.asarray(y ^ 128).view(INT8) if signed else y


def _layer(step: Step, x: Value, w: Value, bias: Value | None = None) -> Quantised | None:
    """Conv, Gemm or MatMul in integers, if its weights and its bias are in the right units."""
    attrs, weight = step.attrs, w.stored
    across = step.op != "Conv" and not attrs.get("transB")  # the channels are the weight's columns
    plain = attrs.get("alpha", 1) == attrs.get("beta", 1) == 1 and not attrs.get("transA")
    if weight is None or not plain or (step.op != "Conv" and weight.ndim != 2):
        return None
    quant = w.quant if isinstance(w.quant, Quant) else Quant(*w.quant[:2])
    weight = weight.T if across else weight
    if (quant.channels > 1 and w.quant[2] != across) or weight[0].size > 2**15:
        return None
    if bias:
        if bias.stored is None or bias.stored.dtype != INT32 or bias.quant[1].any():
            return None
        if not np.allclose(bias.quant[0], x.quant.scales * quant.scales, 2**-22, 0):
            return None
    sums = None if not bias or bias.stored is None else bias.stored.ravel()

    def quantised(out: Quant) -> Array:
        stored: Any = x.stored
        if step.op == "Conv":
            return convolved(attrs, stored, weight, sums, Quants(x.quant, quant, out))
        rows, filters = stored.reshape(-1, stored.shape[-1], 1), weight[:, :, None]
        y = convolved({}, rows, filters, sums, Quants(x.quant, quant, out))
        return y.reshape(*stored.shape[:-1], len(weight))

    return quantised


def _mean(step: Step, x: Any, quant: Quant, given: Any, out: Quant) -> Array:
    named = step.attrs.get("axes", [] if given is None else given.real())
    first, noop = 2 * (step.op != "ReduceMean"), step.attrs.get("noop_with_empty_axes")
    axes = [axis % x.ndim for axis in named] or list(range(first, 0 if noop else x.ndim))
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(1, -1, prod(x.shape[a] for a in axes))
    y = pooled("average", {"kernel_shape": rows.shape[2:]}, rows, (quant, out))
    kept = step.attrs.get("keepdims", 1)
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if kept or a not in axes]
    return y.reshape(shape)


def _in_integers(step: Step, x: Any = None, *others: Any) -> Quantised | None:
    """How the node gives 8-bit results from 8-bit inputs, if it can."""
    if not x or not isinstance(x.quant, Quant):
        return None
    if step.op in ("Conv", "Gemm", "MatMul"):
        return _layer(step, x, *others)
    if step.op in ("Add", "Mul") and isinstance((b := others[0]).quant, Quant):
        model: Any = partial(qadd.model_of_a_file, clamp=None) if step.op == "Add" else qmul.model
        return lambda out: model(x.stored, b.stored, (x.quant, b.quant, out))
    if step.op == "AveragePool":
        return lambda out: pooled("average", step.attrs, x.stored, (x.quant, out))
    if step.op in ("GlobalAveragePool", "ReduceMean"):
        return partial(_mean, step, x.stored, x.quant, others[0] if others else None)
    return None


def _known(array: Array, tabular: bool = False) -> Value:
    return Value(lambda: array, tabular=tabular)


def _widened(x: Array) -> Array:
    return x.astype(FLOAT32) if x.dtype.name in HALF_ERRORS else x


def _relative_error(model: Description) -> float:
    """Where a file rounds to 16 bits, a last bit of float32 can move the result by a whole step."""
    dtypes = {port.dtype for port in model.inputs} | {x.dtype for x in model.constants.values()}
    return max([FLOAT_ERROR, *[HALF_ERRORS.get(dtype.name, 0) for dtype in dtypes]])


def _computed(step: Step, opset: int, inputs: list[Any], constant: bool) -> list[Value]:
    """Floats are worked out only when they are asked for, since most 8-bit layers' never are."""
    held = np.asarray if constant else _widened  # data of 16 bits is computed in float32
    results = cache(lambda: apply(step, opset, *[x and held(x.real()) for x in inputs]))
    given, quantised = list(filter(None, inputs)), _in_integers(step, *inputs)
    tabular = constant or (step.op in TABULATED and all(x.tabular for x in given))
    exact = all(x.exact for x in given) and (tabular or step.op in MOVERS)
    if step.op == "Identity":
        return inputs
    if step.op in ("Relu", "Clip") and inputs[0].clamps and (before := inputs[0].quantised):
        values = [x and x.real() for x in inputs[1:]]

        def quantised(out: Quant) -> Array:
            clipped = apply(step, opset, dequantise_model(before(out), out), *values)[0]
            return quantise_model(clipped, out, UINT8)

    def output(index: int) -> Array:
        return results()[index]

    made = [partial(output, index) for index in range(len(step.outputs))]
    if not quantised:  # now, so that no chain of waiting nodes grows long
        made = [_known(y).real for y in results()]  # type: ignore[misc]
    clamps = step.op in ("Conv", "Gemm", "MatMul", "Add")
    return [Value(real, exact, None, None, quantised, tabular, clamps) for real in made]


def _run(model: Description, inputs: Sequence[Array], nudge: float) -> tuple[list[Value], bool]:
    """The outputs, and whether any floats that are not exact were quantised on the way."""
    values = {name: _known(array, True) for name, array in model.constants.items()}
    for port, x in zip(model.inputs, inputs, strict=True):
        values[port.name] = _known(x.astype(port.dtype))
    steps, mixed = [part for step in model.steps for part in _as_qdq(step)], False
    uses = Counter([*model.outputs, *[name for step in steps for name in step.inputs]])
    constants = {"", *model.constants}
    for step in steps:
        given: list[Any] = [values.get(name) for name in step.inputs]
        if constants.issuperset(step.inputs):
            constants.update(step.outputs)
        if step.op == "DequantizeLinear":
            made = [_dequantised(step.attrs, *[x and x.real() for x in given])]
        elif step.op == "QuantizeLinear":
            mixed |= not (given[0].exact or given[0].quantised)
            parameters = [x and x.real() for x in given[1:]]
            made = [_known(_quantised(step.attrs, nudge, given[0], *parameters))]
        else:
            made = _computed(step, model.opset, given, step.outputs[0] in constants)
        values.update(filter(lambda item: item[0], zip(step.outputs, made, strict=False)))
        for name in filter(None, step.inputs):
            uses[name] -= 1
            if not uses[name]:
                del values[name]
    return [values[name] for name in model.outputs], mixed


def evaluate(model: Description, inputs: Sequence[Array]) -> tuple[list[Array], float]:
    """The outputs, and how far from them a right answer may lie.

    Where floats are quantised, a last bit can move a whole step. What that can do to the outputs is
    measured, by running the model again with all such floats nudged up, and then down.
    """
    with np.errstate(all="ignore"):
        values, mixed = _run(model, inputs, 0)
        outputs = [value.real() for value in values]
        floats = [v.real() for v in values if not v.exact or (v.tabular and v.stored is None)]
        spread = [
            largest_finite(value.real().astype(float) - y)
            for nudge in (NUDGE, -NUDGE)[: 2 * mixed]
            for value, y in zip(_run(model, inputs, nudge)[0], outputs, strict=True)
        ]
    return outputs, _relative_error(model) * max(map(largest_finite, floats), default=0) + 2 * max(
        spread, default=0
    )
