"""The float functions of one or two tensors, and the activations that exporters spell out."""

from math import pi, sqrt

import numpy as np

from ..drawing import Drawing, Value

# Those with no steep slope or jump, by the first opset that has them.
GENTLE = {
    "Abs": 9, "Asinh": 9, "Atan": 9, "Erf": 9, "Neg": 9, "Softsign": 9, "Selu": 9, "Mish": 18,
}  # fmt: skip
# Each is gentle on this range, into which its argument is pressed.
RANGES = {
    **dict.fromkeys(("Acos", "Asin", "Atanh", "Tan"), (-0.75, 0.75)),
    **dict.fromkeys(("Cos", "Cosh", "Exp", "Sin", "Sinh", "Softplus"), (-2, 2)),
    **dict.fromkeys(("Acosh", "Log", "Reciprocal", "Sqrt"), (1.25, 4)),
}
# How far values are from each function's jumps.
GAPS = {
    "Ceil": lambda x: x - np.rint(x),
    "Floor": lambda x: x - np.rint(x),
    "Round": lambda x: x - 0.5 - np.floor(x),
    "Sign": lambda x: x,
    "Shrink": lambda x: abs(x) - 0.5,
    "ThresholdedRelu": lambda x: x - 1,
}


def _pressed(g: Drawing, x: Value, low: float, high: float) -> str:
    return g.w("Add", g.w("Mul", g.w("Tanh", x.name), (high - low) / 2), (high + low) / 2)


def gentle(g: Drawing, x: Value) -> str | None:
    name = g.d.choice(tuple(GENTLE))
    return g.w(name, x.name) if g.w.opset >= GENTLE[name] else None


def on_a_range(g: Drawing, x: Value) -> str:
    name = g.d.choice(tuple(RANGES))
    return g.w(name, _pressed(g, x, *RANGES[name]))


def jumping(g: Drawing, x: Value) -> str | None:
    name, values = g.d.choice(tuple(GAPS)), g.array(x.name)
    clear = abs(GAPS[name](values)).min() > 1e-3 * max(1, abs(values).max())
    return g.w(name, x.name) if clear and g.w.opset >= 11 else None


def rectifier(g: Drawing, x: Value) -> str:
    name = g.d.choice(("LeakyRelu", "PRelu", "Elu", "Celu")[: 3 + (g.w.opset >= 12)])
    if name != "PRelu":
        return g.w(name, x.name, alpha=g.d.choice((0.1, 1.0, 1.5)))
    return g.w(name, x.name, g.floats(*[g.d.choice((1, n)) for n in x.shape[1:] or (1,)]))


def power(g: Drawing, x: Value) -> str:
    exponent = g.d.choice((-2.0, -1.0, -0.5, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, None))
    return g.w("Pow", _pressed(g, x, 0.75, 1.5), exponent or _pressed(g, x, -2, 2))


def spelled_out(g: Drawing, x: Value) -> str:
    w, v, form = g.w, x.name, g.d.choice(("erf", "tanh", "swish"))
    if form == "swish":
        return w("Mul", v, w("Sigmoid", w("Mul", v, g.d.choice((1.702, 0.25)))))
    if form == "erf":
        gate = w("Erf", w("Div", v, sqrt(2)))
    else:
        gate = w("Tanh", w("Mul", w("Add", v, w("Mul", w("Pow", v, 3.0), 0.044715)), sqrt(2 / pi)))
    factors = v, w("Add", gate, 1.0), g.d.choice((0.5, 0.5, 0.51))
    first, second, third = (factors[i] for i in g.d.permutation(3))
    return w("Mul", w("Mul", first, second), third)


DRAWS = gentle, on_a_range, jumping, rectifier, power, spelled_out
