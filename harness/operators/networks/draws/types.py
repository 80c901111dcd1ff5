"""Comparisons, logic, Where, Min and Max, and arithmetic on what is cast to integers."""

import numpy as np
from onnx import TensorProto

from ..drawing import Drawing, Value

MARGIN = 1e-3  # from a jump, as a part of the largest value
TYPES = {"i4": TensorProto.INT32, "i8": TensorProto.INT64}


def _other(g: Drawing, x: Value) -> str | np.ndarray:
    """An earlier tensor of the same shape, or a constant that broadcasts to it."""
    if g.d.flag():
        return g.d.choice([v.name for v in (x, *g.values) if v.shape == x.shape])
    return g.floats(*[g.d.choice((n, 1)) for n in x.shape[g.d.integer(0, len(x.shape)) :]])


def _mask(g: Drawing, x: Value) -> str:
    """Its threshold lies in the middle of the widest gap between x's values."""
    values = np.unique(g.array(x.name))
    ends = np.concatenate([values[:1] - 1, values])
    at = np.diff(values).argmax() + 1 if len(values) > 1 else 0
    clear = ends[at + 1] - ends[at] > MARGIN * (1 + np.abs(values).max())
    threshold = ends[at : at + 2].mean() if clear else ends[0]
    relations = ("Less", "Greater", "LessOrEqual", "GreaterOrEqual")[: 4 if g.w.opset > 11 else 2]
    mask = g.w(g.d.choice(relations), x.name, np.array(threshold, np.float32))
    if logic := g.d.choice(("", "And", "Or", "Xor")):
        return g.w(logic, g.w("Not", mask), g.floats(x.shape[-1]) > 0)
    return mask


def where(g: Drawing, x: Value) -> str:
    return g.w("Where", _mask(g, x), _other(g, x), _other(g, x))


def several(g: Drawing, x: Value) -> str:
    others = [_other(g, x) for _ in range(g.d.integer(0, 2))]
    return g.w(g.d.choice(("Min", "Max", "Mean")), x.name, *others)


def in_integers(g: Drawing, x: Value) -> str | None:
    if g.w.opset < 13:
        return None
    dtype = g.d.choice(tuple(TYPES))
    y = g.w("Cast", _mask(g, x), to=TYPES[dtype])
    for _ in range(g.d.integer(1, 3)):
        operand = g.d.rng.choice([-7, -2, -1, 1, 3, 5], x.shape[-1]).astype(dtype)
        y = g.w(g.d.choice(("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max")), y, operand)
    return g.w("Cast", g.w(g.d.choice(("Abs", "Neg", "Sign")), y), to=TensorProto.FLOAT)


DRAWS = where, several, in_integers
