"""Random walks over lengths. Whatever came before, a call must give what a new plan of it gives."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import ukern
from ukern.calls import PROGRAMS
from ukern.core.arrays import FLOAT32, INT8, UINT8, Array
from ukern.core.views import Shape

from ..draws import Draw
from ..operators.network import listed
from ..operators.networks import text
from ..trial import Mismatch
from .checks import Note, spelled

CALLS = 12


class Walk(NamedTuple):
    operator: Callable[..., Any]
    arguments: Callable[[int], list[Any]]  # for a length
    options: dict[str, Any]
    longest: int = 3000


def _arrays(d: Draw, dtype: Any = FLOAT32) -> Callable[[Shape], Array]:
    """Of any shape, and all laid out alike: dense, with the last two axes swapped, or with gaps."""
    layout = d.choice(("dense", "dense", "swapped", "gaps"))

    def array(shape: Shape) -> Array:
        if layout == "swapped":
            return d.array((*shape[:-2], shape[-1], shape[-2]), dtype, len(shape)).mT
        if layout == "gaps":  # as a cache that is allocated ahead has them
            whole = d.array(tuple(n + -n % 64 for n in shape[-2:]), dtype, 2)
            return np.broadcast_to(whole[: shape[-2], : shape[-1]], shape)
        return d.array(shape, dtype, len(shape))

    return array


def _shapes(d: Draw, rank: int) -> Callable[[int], Shape]:
    """One axis has the length."""
    fixed = [d.integer(1, 3 if axis < rank - 2 else 40) for axis in range(rank)]
    free = rank - 1 - d.integer(0, rank - 1)
    return lambda n: tuple(n if axis == free else size for axis, size in enumerate(fixed))


def _product(d: Draw) -> Walk:
    sizes, types = (
        _shapes(d, 4),
        d.choice((("f4", "f4"), ("f8", "f8"), ("f4", "f2"), (UINT8, INT8))),
    )
    left, right, one_row = _arrays(d, types[0]), _arrays(d, types[1]), d.flag()
    operator: Any = ukern.qmatmul if types[0] == UINT8 else ukern.matmul
    if d.flag():
        packed = ukern.pack(right((d.integer(1, 70), d.integer(1, 70))))
        return Walk(operator, lambda n: [left((n, packed.shape[0])), packed], {})

    def arguments(n: int) -> list[Array]:
        batch, m, k, columns = sizes(n)
        m = 1 if one_row else m
        return [left((batch, m, k)), right((batch, k, columns))]

    return Walk(operator, arguments, {}, 1100)


def _transpose(d: Draw) -> Walk:
    rank = d.integer(2, 4)
    shape, array, axes = (
        _shapes(d, rank),
        _arrays(d, d.choice(("f4", "u1", "i2", "f8"))),
        d.permutation(rank),
    )
    return Walk(ukern.transpose, lambda n: [array(shape(n)), axes], {}, 600)


def _softmax(d: Draw) -> Walk:
    shape, array = _shapes(d, 3), _arrays(d)
    return Walk(ukern.softmax, lambda n: [array(shape(n))], {"axis": d.choice((-1, 1, 0))}, 1100)


def _layer_norm(d: Draw) -> Walk:
    shape, array, vectors = _shapes(d, 3), _arrays(d), d.integer(0, 2)

    def arguments(n: int) -> list[Array]:
        return [array(shape(n)), *(d.values(shape(n)[-1:], FLOAT32) for _ in range(vectors))]

    return Walk(ukern.layer_norm, arguments, {}, 1100)


def _attention(d: Draw) -> Walk:
    heads, group, depth, width = (
        d.integer(1, 2),
        d.integer(1, 3),
        d.integer(1, 40),
        d.integer(1, 40),
    )
    array, queries, mask = _arrays(d), d.choice((1, 0, 5)), d.flag()

    def arguments(n: int) -> list[Array]:
        rows = queries or n
        q, k, v = (heads * group, rows, depth), (heads, n, depth), (heads, n, width)
        return [array(q), array(k), array(v), *[d.rng.random((rows, n)) < 0.8] * mask]

    def attention(q: Array, k: Array, v: Array, mask: Any = None, **options: Any) -> Array:
        return ukern.attention(q, k, v, mask=mask, **options)

    return Walk(attention, arguments, {"causal": d.flag()}, 3000 if queries else 300)


def _text(d: Draw) -> Walk:
    from ukern.networks import onnx  # noqa: F401  it names the extra, if onnx is missing

    from ..operators.networks.transformers import Sizes, transformer

    kind = d.choice(text.KINDS)
    sizes = Sizes(1, 2, d.integer(1, 2), 16, 64, text.FEW_TOKENS)
    model = ukern.load(transformer(kind, d.choice(text.STORAGES), sizes))
    free = d.choice(("length", "batch", "past")[: 2 + text.has_cache(model.inputs)])

    def arguments(n: int) -> list[Array]:
        usual = {"batch": 1, "length": 1, "past": 0}
        drawn = {name: d.choice((size, size, size, 2, 5)) for name, size in usual.items()} | {
            free: n
        }
        ids = d.rng.integers(0, sizes.vocabulary, (drawn["batch"], drawn["length"]))
        feeds = text.feeds(model.inputs, ids, drawn["past"] * text.has_cache(model.inputs))
        feeds["attention_mask"][-1:, : d.choice((0, 0, 2))] = 0
        return [feeds[port.name] for port in model.inputs]

    return Walk(model, arguments, {}, 300)


WALKS: dict[str, Callable[[Draw], Walk]] = {
    "attention": _attention,
    "layer_norm": _layer_norm,
    "matmul": _product,
    "softmax": _softmax,
    "text": _text,
    "transpose": _transpose,
}


def _outcome(call: Callable[[], Any]) -> Any:
    try:
        return [(y.shape, y.dtype, y.tobytes()) for y in listed(call())]
    except ValueError as error:
        return str(error)


def _planned(operator: Callable[..., Any], *args: Any, **options: Any) -> Any:
    return ukern.plan(operator, *args, **options)()


def _calls(d: Draw, walk: Walk) -> list[list[Any]]:
    """Mostly a length that creeps up, as a cache's does. Some leap, and some fit no other array's."""
    calls, n = [], d.integer(0, 70)
    for _ in range(d.integer(1, 2) * CALLS):
        leaps = d.integer(0, 3), 4 ** d.integer(2, 5) + d.integer(-1, 1), d.integer(0, walk.longest)
        n = min(d.choice((*[n + 1] * 7, n + 7, max(n - 3, 0), *leaps)), walk.longest)
        calls.append(walk.arguments(n))
        if d.integer(0, 9) == 9:
            calls[-1][0] = walk.arguments(n + 1)[0]
    return calls


def check_walk(name: str, d: Draw, note: Note) -> None:
    PROGRAMS.clear()  # so that the case can be replayed
    walk = WALKS[name](d)
    calls, options = _calls(d, walk), walk.options | {"threads": d.integer(1, 2)}
    callers = d.choice((1, 1, 3))
    note(f"{spelled(walk.operator)} with {options}, from {callers} threads, on")
    for args in calls:
        note(f"  {', '.join(map(spelled, args))}")
    with ThreadPoolExecutor(callers) as pool:
        found = list(pool.map(_outcome, [partial(walk.operator, *a, **options) for a in calls]))
    for number, (args, outcome) in enumerate(zip(calls, found, strict=True), 1):
        expected = _outcome(partial(_planned, walk.operator, *args, **options))
        if outcome != expected:
            said = [x if isinstance(x, str) else "a result" for x in (outcome, expected)]
            raise Mismatch(f"call {number} differs from a new plan of it: {said[0]}, and {said[1]}")
