"""Attention and rotary embedding, as single nodes and as exporters spell them out."""

from typing import Any

import numpy as np

from ukern.core.arrays import FLOAT32

from ..drawing import Drawing, Value

LOWEST = float(np.finfo(FLOAT32).min)


def _in_heads(g: Drawing, x: Value) -> Value:
    """Bounded, so that the scores do not magnify earlier layers' errors."""
    rank = len(x.shape)
    shape = (
        x.shape
        if rank == 4
        else (x.shape[0], -1, *x.shape[-2:])
        if rank > 2
        else (1, 1, -1, x.shape[-1])
    )
    y = g.w("Reshape", g.w("Tanh", x.name), np.array(shape))
    return g.value(g.w("Transpose", y, perm=(0, 2, 1, 3)) if g.d.flag() else y)


def _first(g: Drawing, x: Value, axis: int, count: int) -> str:
    return g.w("Slice", x.name, *np.array([[0], [count], [axis]]))


def _divisor(g: Drawing, n: int) -> int:
    return g.d.choice([i for i in range(1, n + 1) if not n % i])


def _seen(g: Drawing, *scores: int) -> Any:
    """A mask that leaves every query its first key."""
    shape = [g.d.choice((n, 1)) for n in scores[:-1]][g.d.integer(0, 2) :]
    seen = g.d.rng.random((*shape, scores[-1])) < 0.7
    seen[..., 0] = True
    return seen


def _repeated(g: Drawing, name: str, members: int) -> str:
    batch, groups, *matrix = g.array(name).shape
    spaced = g.w("Reshape", name, np.array([batch, groups, 1, *matrix]))
    copies = g.w("Expand", spaced, np.array([batch, groups, members, *matrix]))
    return g.w("Reshape", copies, np.array([batch, -1, *matrix]))


def spelled_attention(g: Drawing, x: Value) -> str | None:
    w, d = g.w, g.d
    if w.opset < 13 or (q := _in_heads(g, x)).shape[2] > 100:
        return None
    batch, heads, length, size = q.shape
    groups, stacked = _divisor(g, heads), d.integer(0, 3) == 3

    def regrouped(name: str, *outer: int) -> str:
        return (
            w("Reshape", name, np.array([*outer, *g.array(name).shape[-2:]])) if stacked else name
        )

    def scaled(name: str) -> str:
        return w(d.choice(("Mul", "Div")), name, 1.25) if d.flag() else name

    shared = _first(g, q, 1, groups)
    k, v = (_repeated(g, w(op, shared), heads // groups) for op in ("Neg", "Abs"))
    flipped = w("Transpose", regrouped(scaled(k), -1), perm=(0, 2, 1) if stacked else (0, 1, 3, 2))
    scores = w("Mul", w("MatMul", regrouped(scaled(q.name), -1), scaled(flipped)), size**-0.5)
    scores = regrouped(w("Mul", w("Tanh", scores), 3.0) if d.flag() else scores, batch, heads)
    seen, hidden = _seen(g, batch, heads, length, length), d.choice((LOWEST, -np.inf, -1e4, -2.0))
    if (form := d.integer(0, 3)) == 1:
        scores = w("Add", scores, np.where(seen, g.floats(*seen.shape), hidden).astype(FLOAT32))
    elif form:
        scores = (
            w("Where", seen, scores, hidden) if form == 2 else w("Where", ~seen, hidden, scores)
        )
    weights = w("Softmax", scores, axis=d.choice((-1, 3)))
    if d.flag():
        weights = w("Where", w("IsNaN", weights), np.zeros([1] * d.flag(), FLOAT32), weights)
    return w("MatMul", regrouped(weights, -1), regrouped(v, -1))


def attention(g: Drawing, x: Value) -> str | None:
    w, d = g.w, g.d
    if w.opset < 23 or (q := _in_heads(g, x)).shape[2] > 100:
        return None
    batch, heads, length, size = q.shape
    groups, past = _divisor(g, heads), d.choice((0, 0, 1, 20))
    inputs: list[Any] = [q.name, *[w(op, _first(g, q, 1, groups)) for op in ("Neg", "Abs")]]
    attrs: dict[str, Any] = {"is_causal": d.integer(0, 1), "softcap": d.choice((0.0, 2.0))}
    attrs |= {"scale": 0.25} if d.flag() else {}
    if d.flag():
        rows = np.array([batch, length, -1])
        inputs = [w("Reshape", w("Transpose", each, perm=(0, 2, 1, 3)), rows) for each in inputs]
        attrs |= {"q_num_heads": heads, "kv_num_heads": groups}
    seen = _seen(g, batch, heads, length, past + length) | np.zeros((length, 1), bool)
    inputs.append(d.choice(("", seen, np.where(seen, 0.5, -np.inf).astype(FLOAT32))))
    inputs += [g.floats(batch, groups, past, size) for _ in range(2 * bool(past))]
    return w.several(3 if past else 1, "Attention", *inputs, **attrs)[0]


def spelled_rotary(g: Drawing, x: Value) -> str | None:
    w, size = g.w, x.shape[-1]
    if w.opset < 11 or size < 2:
        return None
    y = _in_heads(g, x)
    cut = g.d.choice((y.shape[-1] // 2, y.shape[-1] // 2, 1))
    first, second = (
        w("Slice", y.name, *np.array([[a], [z], [3]])) for a, z in ((0, cut), (cut, 9999))
    )
    turned = w("Concat", w("Neg", second), first, axis=-1)
    cosines, sines = (g.floats(*y.shape[g.d.integer(0, 3) :]) for _ in range(2))
    return w("Add", w("Mul", y.name, cosines), w("Mul", turned, sines))


def rotary(g: Drawing, x: Value) -> str | None:
    w, d = g.w, g.d
    if w.opset < 23 or (y := _in_heads(g, x)).shape[3] % 2:
        return None
    batch, heads, length, size = y.shape
    half, name = d.choice((size // 2, d.integer(1, size // 2))), y.name
    attrs: dict[str, Any] = {"interleaved": d.integer(0, 1), "rotary_embedding_dim": 2 * half}
    if d.flag():
        name = w("Reshape", w("Transpose", name, perm=(0, 2, 1, 3)), np.array([batch, length, -1]))
        attrs["num_heads"] = heads
    positions = [d.rng.integers(0, 9, (batch, length))] * d.flag()
    tables = [g.floats(*((9,) if positions else (batch, length)), half) for _ in range(2)]
    return w("RotaryEmbedding", name, *tables, *positions, **attrs)


DRAWS = (spelled_attention, spelled_attention, attention, spelled_rotary, rotary)
