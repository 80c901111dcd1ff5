"""Recognises attention where it is spelled out: MatMul(Softmax(MatMul(q, kᵀ) · scale + mask), v).

It runs once shapes are known, since only they tell which axes are the heads, and scales are often
computed from them. The file's meaning is kept: a row of scores that are all -inf gives NaN, unless
a Where then makes zeros of it.
"""

from math import prod
from typing import Any, NamedTuple, cast

from ...core.views import Shape
from ...steps import typed
from ...steps.attention import Attention
from ..nodes import Node, Operator
from ..operators.attention import Attended
from ..operators.generators import Expanded
from ..operators.mapped import Mapped
from ..operators.normalisation import Softmax
from ..operators.views import Reshaped, Transpose
from ..patterns import Const, Match, Op, Pattern, Rule
from ..tensors import Name

MOST_STEPS = 8  # between the first product and the softmax
SCALED: Pattern = [Op("Mul", "x", Const("factor")), Op("Div", "x", Const("divisor"))]
RESHAPE, TRANSPOSE = Op(Reshaped), Op(Transpose)
UNGUARDED = Attention(1, zero_masked=False)

IS_NAN = Op("bool Not", Op("float32 IsNaN", "weights", "weights"), Const("true"), name="is_nan")
KEPT = Op("Where", IS_NAN, "weights", name="kept")
# Unless its zero is a scalar, a Where is read as two, whose bits are merged.
GUARDED: Pattern = [KEPT, Op("Where", Op("Where", "same", Const("zero"), name="zeroed"), KEPT)]


class Scores(NamedTuple):
    product: Node
    how: Attention = UNGUARDED
    mask: Name = ""
    heads: Shape = ()  # the leading axes that the mask broadcasts to


class Viewed(NamedTuple):
    """A tensor as views of another, the last first, with the shape that each gives."""

    source: Name
    views: list[tuple[Operator, Shape]]

    def reshaped(self, shape: Shape) -> "Viewed":
        return Viewed(self.source, [(Reshaped(shape), shape), *self.views])


def _only_use(m: Match, name: Name) -> Node | None:
    return m.producers.get(name) if m.graph.uses[name] == 1 else None


def _scaling(m: Match, name: Name) -> tuple[Name, float] | None:
    """What the tensor is a multiple of. A few such factors together cannot leave float32's range."""
    if not m.finds(SCALED, name) or m.known.shapes[m["x"]] != m.known.shapes[name]:
        return None
    value = m.known.values[m.bound.get("factor") or m["divisor"]]
    if value.size != 1 or not 2**-12 < abs(number := value.item()) < 2**12:
        return None
    return m["x"], number if "factor" in m.bound else 1 / number


def _regroups(m: Match, node: Node) -> bool:
    """Whether it is a reshape of the axes before the matrices."""
    shapes = m.known.shapes
    return RESHAPE.accepts(node.op) and shapes[node.inputs[0]][-2:] == shapes[node.output][-2:]


def _ungrouped(m: Match, name: Name) -> Name:
    while (node := _only_use(m, name)) and _regroups(m, node):
        name = node.inputs[0]
    return name


def _scores(m: Match, name: Name, steps: int = MOST_STEPS) -> Scores | None:
    name, shapes = _ungrouped(m, name), m.known.shapes
    if not steps or not (node := _only_use(m, name)):
        return None
    if m.finds(Op("MatMul"), name):
        return Scores(node)
    if scaling := _scaling(m, name):
        (x, factor), capped = scaling, _only_use(m, scaling[0])
        caps = capped and m.finds(Op("Tanh"), x) and factor > 0
        found = _scores(m, capped.inputs[0] if capped and caps else x, steps - 1)
        if not found or found.mask or found.how.softcap:
            return None
        how = found.how._replace(scale=found.how.scale * factor, softcap=factor if caps else 0)
        return found._replace(how=how)
    options, meaning = [], dict[str, Any]()
    if m.finds(Op("Add"), name):
        options = [node.inputs, node.inputs[::-1]]
    elif (mapped := m.maker(name, Mapped)) and (selection := typed.selection(mapped.operation)):
        options = [node.inputs[::-1]]
        meaning = {"true_hides": not selection[0], "fill": selection[1], "replaces": True}
    for x, mask in options:
        if shapes[x] == shapes[name] and (found := _scores(m, x, steps - 1)) and not found.mask:
            return Scores(found.product, found.how._replace(**meaning), mask, shapes[name][:-2])
    return None


def _guarded(m: Match, name: Name) -> Name | None:
    """The weights, if this tensor is they with zeros for NaN."""
    if not _only_use(m, name) or not m.finds(GUARDED, name):
        return None
    values, selections = m.known.values, {"kept": (False, 0), "zeroed": (True, 0)}
    for role in selections.keys() & m.bound.keys():
        selection = typed.selection(m.op(role, Mapped).operation)
        if selection != selections[role]:
            return None
    if "zero" in m.bound and (m["same"] != m["is_nan"] or values[m["zero"]].any()):
        return None
    alone = m.graph.uses[m["weights"]] == 3  # twice to find NaN
    return m["weights"] if alone and m.known.shapes[m["weights"]] == m.known.shapes[name] else None


def _unscaled(m: Match, name: Name) -> tuple[Viewed, float]:
    """The tensor without the factors that it has among the views that make it, and their product."""
    views, factors = list[tuple[Operator, Shape]](), list[float]()
    while (node := _only_use(m, name)) and len(factors) < 2:
        if scaling := _scaling(m, name):
            name = scaling[0]
            factors.append(scaling[1])
        elif m.finds([RESHAPE, TRANSPOSE], name):
            views.append((node.op, m.known.shapes[name]))
            name = node.inputs[0]
        else:
            break
    return Viewed(name, views), prod(factors)


def _flipped(k: Viewed, shape: Shape) -> Viewed:
    """With its last two axes exchanged, by undoing the views that did that, if some did."""

    def exchange(rank: int) -> tuple[int, ...]:
        return *range(rank - 2), rank - 1, rank - 2

    flipped = *shape[:-2], shape[-1], shape[-2]
    for at, (op, made) in enumerate(k.views):
        if made[-2:] != shape[-2:]:
            break
        if TRANSPOSE.accepts(op):
            order = cast(Transpose, op).order(len(made))
            if order != exchange(len(made)):
                break
            return Viewed(k.source, k.views[at + 1 :]).reshaped(flipped)
    return Viewed(k.source, [(Transpose(exchange(len(shape))), flipped), *k.views])


def _unrepeated(m: Match, x: Viewed, shape: Shape) -> Viewed | None:
    """The heads that repeat_kv copies for each member of their group."""
    expanded = m.maker(x.source, Expanded)
    if not (expanded and len(expanded.shape) == len(shape) + 1 > 3):
        return None
    node, (*outer, groups, members, rows, columns) = m.producers[x.source], expanded.shape
    fits = m.known.shapes[node.inputs[0]] == (*outer, groups, 1, rows, columns)
    fits = fits and shape == (*outer, groups * members, rows, columns)
    if not (fits and all(RESHAPE.accepts(op) for op, _ in x.views)):
        return None
    return Viewed(node.inputs[0], []).reshaped((*outer, groups, rows, columns))


def _made(m: Match, role: str, x: Viewed, nodes: list[Node]) -> Name:
    """Adds the nodes. Of several reshapes in a row, only the last is needed."""
    name = x.source
    for at, (op, shape) in reversed(list(enumerate(x.views))):
        reshaped_again = at and RESHAPE.accepts(x.views[at - 1][0])
        if not (RESHAPE.accepts(op) and (reshaped_again or shape == m.known.shapes[name])):
            nodes.append(m.node.part((role, at), op, name))
            name = nodes[-1].output
            m.known.shapes[name] = shape
    return name


def _attention(m: Match) -> list[Node] | None:
    shapes, (left, values) = m.known.shapes, m.node.inputs
    guarded = _guarded(m, weights := _ungrouped(m, left))
    node = m.producers.get(guarded) if guarded else _only_use(m, weights)
    if not (node and (softmax := m.maker(node.output, Softmax))) or softmax.log:
        return None
    rank = len(shapes[node.output])
    if softmax.axes(rank) != (rank - 1,) or not (scores := _scores(m, node.inputs[0])):
        return None
    given = *scores.product.inputs, values
    if min(len(shapes[name]) for name in given) < 2:
        return None

    (q, of_q), (k, of_k) = (_unscaled(m, name) for name in given[:2])
    if not 2**-24 < abs(scale := scores.how.scale * of_q * of_k) < 2**24:
        return None
    reshaping = _only_use(m, values)
    v = Viewed(values, [])
    if reshaping and RESHAPE.accepts(reshaping.op):
        v = Viewed(reshaping.inputs[0], []).reshaped(shapes[values])
    operands = [q, k := _flipped(k, shapes[given[1]]), v]
    sizes = [shapes[given[0]], k.views[0][1], shapes[values]]
    heads = scores.heads if scores.mask else shapes[left][:-2]
    regrouped = not heads == shapes[left][:-2] == shapes[scores.product.output][:-2]
    if regrouped:  # as around PyTorch's bmm, which takes the batch and the heads as one axis
        wanted = shapes[scores.product.output], shapes[scores.product.output], shapes[left]
        if any(own[:-2] != full[:-2] for own, full in zip(sizes, wanted, strict=True)):
            return None
        operands = [x.reshaped((*heads, *n[-2:])) for x, n in zip(operands, sizes, strict=True)]
    elif sizes[0][-3:-2] == sizes[1][-3:-2]:
        k_once, v_once = _unrepeated(m, k, sizes[1]), _unrepeated(m, v, sizes[2])
        if k_once and v_once and k_once.views[0][1][-3] == v_once.views[0][1][-3]:
            operands = [q, k_once, v_once]

    nodes: list[Node] = []
    inputs = [_made(m, role, x, nodes) for role, x in zip("qkv", operands, strict=True)]
    inputs += [scores.mask] * bool(scores.mask)
    op = Attended(
        scores.how._replace(scale=scale, zero_masked=bool(guarded), zero_nan=bool(guarded))
    )
    if not regrouped:
        return [*nodes, m.node.becomes(op, *inputs)]
    result, attended = shapes[m.node.output], m.node.part("attended", op, *inputs)
    shapes[attended.output] = *heads, *result[-2:]
    return [*nodes, attended, m.node.becomes(Reshaped(result), attended.output)]


RULES = (Rule(Op("MatMul", [Op(Softmax), RESHAPE, Op("Where")], "v"), _attention),)
