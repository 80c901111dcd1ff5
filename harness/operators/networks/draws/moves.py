"""Operators that only move elements: slices, gathers, scatters, and Concat of what is read elsewhere."""

from typing import Any

import numpy as np

from ukern.core.arrays import INT64, Array

from ..drawing import Drawing, Value


def _ints(*values: Any) -> Array:
    return np.array(values, INT64)


def _moved(g: Drawing, x: Value, name: str) -> Value:
    return g.value(name)._replace(scale=x.scale)


def _axis(g: Drawing, x: Value) -> int:
    return g.d.integer(-len(x.shape) * (g.w.opset >= 11), len(x.shape) - 1)


def slice_(g: Drawing, x: Value) -> Value:
    d, axis = g.d, _axis(g, x)
    n, step = x.shape[axis], d.choice((1, 1, 2, -1, -3)) if g.w.opset >= 10 else 1
    start, end = d.integer(-n, n - 1), d.choice((d.integer(-n - 1, n + 1), step * 2**61))
    if g.w.opset < 10:
        return _moved(g, x, g.w("Slice", x.name, starts=[start], ends=[end], axes=[axis]))
    return _moved(g, x, g.w("Slice", x.name, *map(_ints, (start, end, axis, step))))


def _halves(g: Drawing, x: Value, axis: int) -> list[Value]:
    first = g.d.integer(1, x.shape[axis] - 1)
    sizes = [first, x.shape[axis] - first]
    if g.w.opset < 13:
        names = g.w.several(2, "Split", x.name, axis=axis, split=sizes)
    else:
        names = g.w.several(2, "Split", x.name, _ints(*sizes), axis=axis)
    return [_moved(g, x, name) for name in names]


def split(g: Drawing, x: Value) -> Value | None:
    axis = _axis(g, x)
    return g.d.choice(_halves(g, x, axis)) if x.shape[axis] > 1 else None


def rejoin(g: Drawing, x: Value) -> Value | None:
    """Concats of a tensor, its halves, what is made from those, and earlier Concats."""
    axis = g.d.choice((min(1, len(x.shape) - 1), _axis(g, x)))
    runs = [[x], _halves(g, x, axis)] if x.shape[axis] > 1 else [[x]]
    for _ in range(g.d.integer(1, 3)):
        parts = [part for _ in range(g.d.integer(1, 2)) for part in g.d.choice(runs)]
        made = g.rounded(_moved(g, x, g.w("Relu", g.d.choice(parts).name)))
        parts.insert(g.d.choice((len(parts), 0, 1)), made)
        joined = _moved(g, x, g.w("Concat", *[part.name for part in parts], axis=axis))
        runs += [[made], [g.rounded(joined)]]
    return joined


def expand(g: Drawing, x: Value) -> Value:
    shape = [g.d.choice((1, n if n > 1 else 3)) for n in (1,) * (len(x.shape) < 4) + x.shape]
    return _moved(g, x, g.w("Expand", x.name, _ints(*shape)))


def tile(g: Drawing, x: Value) -> Value:
    return _moved(g, x, g.w("Tile", x.name, _ints(*[g.d.choice((1, 1, 2, 3)) for _ in x.shape])))


def _indices(g: Drawing, length: int, *shape: int) -> Array:
    return g.d.rng.integers(-length * (g.w.opset >= 11), length, shape)


def gather(g: Drawing, x: Value) -> Value:
    axis, ranks = _axis(g, x), (0, 1, 1, 2) if len(x.shape) < 5 else (0, 1)
    indices = _indices(g, x.shape[axis], *[g.d.integer(1, 4) for _ in range(g.d.choice(ranks))])
    return _moved(g, x, g.w("Gather", x.name, indices.astype(g.d.choice(("i8", "i4"))), axis=axis))


def gather_elements(g: Drawing, x: Value) -> Value | None:
    if g.w.opset < 11:
        return None
    axis, shape = _axis(g, x), [g.d.choice((n, g.d.integer(1, n))) for n in x.shape]
    shape[axis] = g.d.integer(1, 5)
    indices = _indices(g, x.shape[axis], *shape)
    return _moved(g, x, g.w("GatherElements", x.name, indices, axis=axis))


def gather_nd(g: Drawing, x: Value) -> Value | None:
    if g.w.opset < 12:
        return None
    shared = g.d.integer(0, len(x.shape) - 1)
    lengths, count = x.shape[shared : g.d.integer(shared + 1, len(x.shape))], g.d.integer(1, 4)
    indices = np.stack([_indices(g, n, *x.shape[:shared], count) for n in lengths], -1)
    return _moved(g, x, g.w("GatherND", x.name, indices, batch_dims=shared))


def assign(g: Drawing, x: Value) -> Value | None:
    """Some slices, each at most once, take the values of others."""
    if g.w.opset < 11:
        return None
    lengths = x.shape[: g.d.integer(1, len(x.shape))]
    every = g.d.rng.permutation(np.indices(lengths).reshape(len(lengths), -1).T)
    count = g.d.integer(1, len(every))
    updates = g.w("GatherND", x.name, every[-count:])
    return _moved(g, x, g.w("ScatterND", x.name, every[:count], updates))


def accumulate(g: Drawing, x: Value) -> str | None:
    if g.w.opset < 18:
        return None
    axis, reduction = _axis(g, x), g.d.choice(("add", "max", "min"))
    indices = _indices(g, x.shape[axis], *x.shape)
    return g.w("ScatterElements", x.name, indices, x.name, axis=axis, reduction=reduction)


def blocks(g: Drawing, x: Value) -> Value | None:
    if len(x.shape) == 4 and not (x.shape[2] % 2 or x.shape[3] % 2):
        return _moved(g, x, g.w("SpaceToDepth", x.name, blocksize=2))
    if len(x.shape) != 4 or x.shape[1] % 4 or g.w.opset < 11:
        return None
    return _moved(g, x, g.w("DepthToSpace", x.name, blocksize=2, mode=g.d.choice(("DCR", "CRD"))))


def triangle(g: Drawing, x: Value) -> str | None:
    if g.w.opset < 14 or len(x.shape) < 2:
        return None
    return g.w("Trilu", x.name, np.array(g.d.integer(-3, 3)), upper=g.d.integer(0, 1))


def top(g: Drawing, x: Value) -> Value | None:
    if g.w.opset < 11:
        return None
    axis = _axis(g, x)
    k, largest = _ints(g.d.integer(1, x.shape[axis])), g.d.integer(0, 1)
    return _moved(g, x, g.w.several(2, "TopK", x.name, k, axis=axis, largest=largest)[0])


def _elements(attrs: dict[str, Any], indices: Array) -> tuple[Array, ...]:
    places: list[Array] = list(np.indices(indices.shape))
    places[attrs["axis"]] = indices
    return tuple(places)


def _scattered(attrs: dict[str, Any], x: Array, indices: Array, updates: Array) -> Array:
    functions: dict[str, Any] = {"add": np.add, "max": np.maximum, "min": np.minimum}
    functions[attrs["reduction"]].at(y := x.copy(), _elements(attrs, indices), updates)
    return y


EXACT = (
    slice_, split, rejoin, rejoin, expand, tile, gather, gather_elements, gather_nd, assign, blocks,
    top,
)  # fmt: skip
DRAWS = accumulate, triangle
# The evaluator's take only some ranks and shapes.
FORMULAS = {
    "GatherElements": lambda attrs, x, indices: x[_elements(attrs, indices)],
    "ScatterElements": _scattered,
}
