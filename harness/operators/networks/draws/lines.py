"""Reductions, running sums, softmax's kin and the normalisations."""

from typing import Any

import numpy as np

from ukern.core.arrays import Array

from ..drawing import Drawing, Value

REDUCTIONS = "Sum", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSumExp", "Prod"
LEAST_SPREAD = 0.05  # of the largest value. Dividing by less would magnify earlier layers' errors.


def _some_axes(g: Drawing, x: Value) -> list[int]:
    return list({axis % len(x.shape): axis for axis in (g.axis(x) for _ in x.shape)}.values())


def _spreads(values: Array, axes: tuple[int, ...]) -> bool:
    return bool(values.std(axes).min() > LEAST_SPREAD * max(np.abs(values).max(), 1))


def reduction(g: Drawing, x: Value) -> str:
    op = "Reduce" + g.d.choice(REDUCTIONS)
    since = 13 if op == "ReduceSum" else 18
    return g.listed(op, x, since, "axes", _some_axes(g, x), keepdims=g.d.integer(0, 1))


def index_of_extreme(g: Drawing, x: Value) -> str | None:
    axis, values = g.axis(x), g.array(x.name)
    if np.diff(np.sort(values, axis), axis=axis).min(initial=1) < 1e-3 * max(abs(values).max(), 1):
        return None
    if g.w.opset >= 13 and g.d.flag():
        return g.w("Hardmax", x.name, axis=axis)
    index = g.w(g.d.choice(("ArgMax", "ArgMin")), x.name, axis=axis, keepdims=g.d.integer(0, 1))
    return g.w("Cast", index, to=1)


def running_sum(g: Drawing, x: Value) -> str | None:
    flags: dict[str, Any] = {name: g.d.integer(0, 1) for name in ("exclusive", "reverse")}
    return g.w("CumSum", x.name, np.array(g.axis(x)), **flags) if g.w.opset >= 11 else None


def log_softmax(g: Drawing, x: Value) -> str:
    return g.w("LogSoftmax", x.name, axis=g.axis(x))


def layer_norm(g: Drawing, x: Value) -> str | None:
    axis = g.axis(x)
    if g.w.opset < 17 or not _spreads(g.array(x.name), tuple(range(len(x.shape))[axis:])):
        return None
    affine = [g.floats(*x.shape[g.d.choice((axis, -1)) :]) for _ in range(g.d.integer(1, 2))]
    op = "RMSNormalization" if g.w.opset >= 23 and len(affine) == 1 else "LayerNormalization"
    return g.w(op, x.name, *affine, axis=axis)


def spelled_norm(g: Drawing, x: Value) -> str | None:
    w, axes = g.w, _some_axes(g, x)
    if not _spreads(g.array(x.name), tuple(axes)):
        return None

    def mean(name: str) -> str:
        return g.listed("ReduceMean", x._replace(name=name), 18, "axes", axes)

    d = w("Sub", x.name, mean(x.name)) if g.d.flag() else x.name
    root = w("Sqrt", w("Add", mean(w("Pow", d, 2.0) if g.d.flag() else w("Mul", d, d)), 1e-3))
    y = w("Div", d, root) if g.d.flag() else w("Mul", w("Reciprocal", root), d)
    for op in "Mul", "Add":
        y = w(op, y, g.floats(*[g.d.choice((1, n)) for n in x.shape])) if g.d.flag() else y
    return y


def group_norm(g: Drawing, x: Value) -> str | None:
    if len(x.shape) < 3:
        return None
    channels = x.shape[1]
    groups = g.d.choice([n for n in range(1, channels + 1) if not channels % n])
    if not _spreads(g.array(x.name).reshape(x.shape[0], groups, -1), (2,)):
        return None
    if groups == channels:
        return g.w("InstanceNormalization", x.name, g.floats(channels), g.floats(channels))
    if g.w.opset >= 21 and g.d.flag():
        affine = g.floats(channels), g.floats(channels)
        return g.w("GroupNormalization", x.name, *affine, num_groups=groups)
    rows, ones = g.w("Reshape", x.name, [0, groups, -1]), np.ones(groups, np.float32)
    y = g.w("Reshape", g.w("InstanceNormalization", rows, ones, 0 * ones), g.w("Shape", x.name))
    return g.w("Mul", y, g.floats(channels, *[1] * (len(x.shape) - 2)))


def over_an_image(g: Drawing, x: Value) -> str | None:
    if len(x.shape) != 4:
        return None
    if g.d.flag():
        return g.w("LRN", x.name, size=g.d.integer(1, 6), alpha=0.5)
    return g.w(g.d.choice(("GlobalMaxPool", "GlobalLpPool")), x.name)


def _log_softmax(attrs: dict[str, Any], x: Array) -> Any:
    axis = attrs["axis"] % x.ndim
    axes = tuple(range(axis, x.ndim)) if attrs["opset"] < 13 else axis
    return x - np.logaddexp.reduce(x.astype(float), axes, keepdims=True).astype(x.dtype)


def _lrn(attrs: dict[str, Any], x: Array) -> Any:
    size = attrs["size"]
    squares = np.pad(x * x, ((0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)))
    means = np.lib.stride_tricks.sliding_window_view(squares, size, 1).mean(-1)
    return x / (1 + attrs["alpha"] * means) ** 0.75


DRAWS = (
    reduction, index_of_extreme, running_sum, log_softmax, layer_norm, spelled_norm, group_norm,
    over_an_image,
)  # fmt: skip
FORMULAS = {
    "GlobalLpPool": lambda _, x: np.sqrt((x * x).sum((2, 3), keepdims=True)),
    "GlobalMaxPool": lambda _, x: x.max((2, 3), keepdims=True),
    "LogSoftmax": _log_softmax,
    "LRN": _lrn,
}
