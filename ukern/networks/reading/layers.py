"""Reads the operators that have weights or windows."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...steps.window import Window
from ..bounds import MAX_WINDOW
from ..graph import Name, Stored, real
from .operation import Operation
from .quantisation import as_tensor
from .scope import Scope

Constant = Array | Stored


def _weights(s: Scope, name: Name, role: str) -> Constant:
    value = s.stored(name, role)
    if s.dtype(name) != FLOAT32:
        raise ValueError(f"the type {s.dtype(name)} is not supported")
    if 0 in value.shape:
        raise ValueError(f"its {role} is empty")
    if name in s.weights or isinstance(value, Stored):  # each use may need a copy of its own
        s.budget.spend(f"the {role} {name!r}", value.shape, 1 if isinstance(value, Stored) else 4)
    s.weights.add(name)
    return value


def _indexed(value: Constant, index: Any) -> Constant:
    return value.moved(lambda a: a[index]) if isinstance(value, Stored) else value[index]


def _times(value: Constant, factor: float) -> Constant:
    if factor == 1:
        return value
    if isinstance(value, Stored):
        return value._replace(scales=value.scales * np.float32(factor))
    return value * np.float32(factor)


def _geometry(o: Operation, kernel: tuple[int, ...], **options: bool) -> Window:
    """A one-dimensional window becomes one of height 1."""
    rank = len(kernel)
    if rank not in (1, 2):
        raise ValueError(f"a window of {rank} dimensions (kernel_shape) is not supported")
    o.attrs.setdefault("kernel_shape", kernel)

    def sizes(attribute: str, least: int, count: int = rank) -> Any:
        values = tuple(o.attrs.pop(attribute, [least] * count))
        if len(values) != count or not all(
            type(v) is int and least <= v <= MAX_WINDOW for v in values
        ):
            wanted = f"{count} numbers from {least} to {MAX_WINDOW}"
            raise ValueError(f"{attribute}={list(values[:8])} must be {wanted}")
        return values if rank == 2 else tuple(x for v in values for x in (least, v))

    size, padding = sizes("kernel_shape", 1), sizes("pads", 0, 2 * rank)
    if size[-rank:] != kernel:
        raise ValueError(f"kernel_shape={list(size[-rank:])} differs from its weight's {kernel}")
    auto_pad = o.expect("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
    if auto_pad not in ("NOTSET", "") and any(padding):
        raise ValueError(f"auto_pad={auto_pad} cannot go with pads")
    if auto_pad == "VALID" and options.get("ceil"):
        # The specification's formula and its shape inference give different sizes.
        raise ValueError("auto_pad=VALID with ceil_mode=1 is not supported")
    same = auto_pad if auto_pad.startswith("SAME") else ""
    stride, dilation = sizes("strides", 1), sizes("dilations", 1)
    return Window(size, stride, dilation, padding, same=same, **options)  # type: ignore[arg-type]


def _windowed(s: Scope, o: Operation, op: str, x: Name, rank: int, **attrs: Any) -> Name:
    dtype = s.dtype(o.inputs[0])
    if rank == 2:
        return s.add(o, op, x, dtype=dtype, **attrs)
    height = s.new_constant([2], np.int64)
    image = s.add(o, op, s.add(o, "Unsqueeze", x, height, dtype=dtype), dtype=dtype, **attrs)
    return s.add(o, "Squeeze", image, height, dtype=dtype)


def read_conv(s: Scope, o: Operation) -> Name:
    x, weight = as_tensor(s, o, o.input(0)), _weights(s, o.input(1), "weight")
    bias = _weights(s, o.input(2), "bias") if o.input(2) else None
    kernel, groups = weight.shape[2:], o.attrs.pop("group", 1)
    geometry = _geometry(o, kernel)
    if groups < 1 or weight.shape[0] % groups:
        raise ValueError(f"group={groups} does not divide its {weight.shape[0]} filters")
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ValueError(f"its bias has shape {bias.shape}, but it has {weight.shape[0]} filters")
    if len(kernel) == 1:
        weight = _indexed(weight, np.s_[:, :, None])
    attrs = {"weight": weight, "bias": bias, "groups": groups, "geometry": geometry}
    return _windowed(s, o, "Conv", x, len(kernel), **attrs)


def read_pool(s: Scope, o: Operation) -> Name:
    options = {"ceil": bool(o.expect("ceil_mode", 0, 1))}
    if o.op == "MaxPool":
        x = s.operand(o.input(0))
        o.expect("storage_order", 0, 1)  # it concerns the indices alone, which are refused
    else:
        x = as_tensor(s, o, o.input(0))
        options["count_padding"] = bool(o.expect("count_include_pad", 0, 1))
    kernel = tuple(o.attrs.get("kernel_shape", ()))
    return _windowed(s, o, o.op, x, len(kernel), geometry=_geometry(o, kernel, **options))


def read_product(s: Scope, o: Operation) -> Name:
    """Gemm, and MatMul as a Gemm without attributes."""
    alpha, beta = o.attrs.pop("alpha", 1.0), o.attrs.pop("beta", 1.0)
    a, b, c = as_tensor(s, o, o.input(0)), o.input(1), o.input(2) if beta else ""
    if o.attrs.pop("transA", 0):
        a = s.add(o, "Swap", a)
    transposed = o.attrs.pop("transB", 0)
    if b in s.constants and len(s.constants[b].shape) == 2:
        weight, bias = _times(_weights(s, b, "weight"), alpha), None
        if not transposed:
            weight = weight.moved(np.transpose) if isinstance(weight, Stored) else weight.T
        columns = weight.shape[0]
        if c in s.constants and s.constants[c].shape in ((columns,), (1, columns)):
            bias, c = _times(_weights(s, c, "bias"), beta), ""
            bias = _indexed(bias, 0) if len(bias.shape) == 2 else bias
        matrix = o.op == "Gemm" and s.opset < 29  # which lets A have any rank
        y = s.add(o, "Dense", a, weight=weight, bias=bias, matrix=matrix)
    else:
        b = as_tensor(s, o, b)
        y = s.add(o, "MatMul", a, s.add(o, "Swap", b) if transposed else b)
        y = y if alpha == 1 else s.add(o, "Mul", y, s.new_constant(alpha))
    if not c:
        return y
    c = s.operand(c, FLOAT32)
    return s.add(o, "Add", y, c if beta == 1 else s.add(o, "Mul", c, s.new_constant(beta)))


def read_normalisation(s: Scope, o: Operation) -> Name:
    o.expect("training_mode", 0)
    o.expect("spatial", 1)
    o.attrs.pop("momentum", None)  # it concerns training alone
    x, roles = s.operand(o.input(0), FLOAT32), ("scale", "bias", "mean", "variance")
    gain, bias, mean, variance = values = [
        real(s.stored(o.input(i), role)).astype(np.float64) for i, role in enumerate(roles, 1)
    ]
    if gain.ndim != 1 or any(value.shape != gain.shape for value in values):
        raise ValueError(f"its parameters must be equal vectors, not {[v.shape for v in values]}")
    scale = gain / np.sqrt(variance + o.attrs.pop("epsilon", 1e-5))
    shift = bias - mean * scale
    return s.add(o, "Normalise", x, scale=scale.astype(FLOAT32), shift=shift.astype(FLOAT32))
