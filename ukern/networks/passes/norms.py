"""Recognises the normalisations that exporters spell out.

A variance is the mean square of x - mean(x), or mean(x²) - mean(x)². PyTorch divides x - mean(x) by its root.
Keras multiplies x and the mean apart, by gamma over the root. Without any mean it is RMS normalisation.
"""

from functools import partial
from math import inf

from ...core.arrays import FLOAT32
from ...steps.norms import Norm
from ..nodes import Node
from ..operators.axes import SPATIAL, Over
from ..operators.norms import Normalise, RegroupedNormalise
from ..operators.numbers import largest
from ..operators.pools import ReduceMean
from ..operators.unary import Clip
from ..operators.views import Reshape
from ..patterns import Const, Match, Op, Pattern, Rule

# The constants that a pattern has, if at all, with exactly these values.
NUMBERS = {"one": 1, "two": 2, "half": 0.5, "minus half": -0.5}


def _inner(kind: str | type, *inputs: Pattern, name: str = "") -> Op:
    return Op(kind, *inputs, name=name, sole=True)


def _mean(of: Pattern, use: str) -> Op:
    """A mean of x is read by several nodes. Exporters may repeat it, so each use has a name."""
    return Op(ReduceMean, of, name=f"mean {use}", sole=of != "x")


def _deviation(use: str) -> Op:
    return Op("Sub", "x", _mean("x", use), name=f"shared {use}")


def _square(first: Pattern, second: Pattern) -> Pattern:
    return [_inner("Pow", first, Const("two", True)), _inner("Mul", first, second)]


def _root(variance: Pattern) -> tuple[Pattern, Pattern]:
    """sqrt(variance + epsilon), and its reciprocal."""
    padded = _inner("Add", variance, Const("epsilon", True))
    root: Pattern = [_inner("Sqrt", padded), _inner("Pow", padded, Const("half", True))]
    inverse: Pattern = [
        Op("Reciprocal", root, name="shared inverse"),
        Op("Div", Const("one", True), root, name="shared inverse"),
        Op("Pow", padded, Const("minus half", True), name="shared inverse"),
    ]
    return root, inverse


def _divided(x: Pattern, variance: Pattern) -> Pattern:
    root, inverse = _root(variance)
    return [Op("Div", x, root), Op("Mul", x, inverse)]


def _over(m: Match, name: str) -> Over | None:
    op, (_, axes) = m.op(name, ReduceMean), (*m.producer(name).inputs, "")[:2]
    known = op.keepdims and not op.quants and (not axes or axes in m.known.values)
    return op.named(m.known.values.get(axes)) if known else None


def _normalised(m: Match) -> Node | None:
    means = [name for name in m.bound if name.startswith("mean ")]
    over, *others = [_over(m, name) for name in means]
    shown = any(
        m[name] in m.graph.results for name in m.bound if name.startswith(("mean", "shared"))
    )
    exact = all(m.number(name, value) == value for name, value in NUMBERS.items())
    if not over or any(other != over for other in others) or shown or not exact:
        return None
    low, high = m.op("floor", Clip).bounds if "floor" in m.bound else (0, inf)
    if m.node.dtype != FLOAT32 or low or high < largest(FLOAT32):
        return None
    op = Normalise(Norm(m.number("epsilon", 0), centred=bool(others)), over)
    return m.node.becomes(op, m["x"], m.bound.get("weight", ""), m.bound.get("bias", ""))


def _keras(m: Match) -> Node | None:
    scale, bound = m["scale"], m.bound
    m.bound = next(m.search(SCALE, scale, bound), {})
    return _normalised(m) if m.bound else None


def _absorbed(at: int, m: Match) -> Node | None:
    """A normalisation takes the weight or the bias that follows it, as its input of this index."""
    norm = m.producer("norm")
    if any(norm.inputs[at:3]):
        return None
    return m.node.becomes(norm.op, *norm.inputs[:at], m["value"], *norm.inputs[at + 1 :])


def _regrouped(m: Match) -> Node | None:
    op, before = m.op("norm", Normalise), m.producer("before")
    if op.over != SPATIAL or op.groups or m.producer("norm").inputs[1:] != ("", ""):
        return None
    reshapes = m.op("before", Reshape), m.op("after", Reshape)
    grouped = RegroupedNormalise(op.norm, SPATIAL, reshapes=reshapes)
    return m.node.becomes(grouped, m["x"], "", "", before.inputs[1], m.node.inputs[1])


MEAN_SQUARE = _mean(_square("x", "x"), "square")
BY_MOMENTS = _inner("Sub", MEAN_SQUARE, _square(_mean("x", "left"), _mean("x", "right")))
VARIANCE: Pattern = [
    _mean(_square(_deviation("left"), _deviation("right")), "square"),
    BY_MOMENTS,
    _inner(Clip, BY_MOMENTS, name="floor"),
]
INVERSE = _root(VARIANCE)[1]
SCALE: Pattern = [Op("Mul", INVERSE, Const("weight"), name="shared scale"), INVERSE]
MOVED = _inner("Mul", _mean("x", "moved"), "scale")
NEGATED: Pattern = [
    _inner("Mul", _inner("Neg", _mean("x", "moved")), "scale"),
    _inner("Neg", MOVED),
]
SHIFT: Pattern = [
    _inner("Sub", Const("bias"), MOVED),
    _inner("Add", NEGATED, Const("bias")),
    NEGATED,
]
NORM = _inner(Normalise, name="norm")
RULES = (
    Rule(_divided(_deviation("divided"), VARIANCE), _normalised),
    Rule(_divided("x", MEAN_SQUARE), _normalised),
    Rule(Op("Add", _inner("Mul", "x", "scale"), SHIFT), _keras),
    Rule(Op("Mul", NORM, Const("value")), partial(_absorbed, 1)),
    Rule(Op("Add", NORM, Const("value")), partial(_absorbed, 2)),
    Rule(
        Op(
            Reshape,
            _inner(Normalise, _inner(Reshape, "x", name="before"), name="norm"),
            name="after",
        ),
        _regrouped,
    ),
)
