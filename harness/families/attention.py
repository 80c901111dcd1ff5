"""Attention."""

from collections.abc import Iterator
from functools import partial
from math import isqrt, prod
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import Shape
from ukern.steps.attention import Attention, default_scale

from ..draws import Draw
from ..lines import EPSILON
from ..memory import random_array
from ..trial import Case, Trial

LOWEST = float(np.finfo(FLOAT32).min)


def _triangle(shape: Shape, diagonal: int) -> Array:
    return np.tri(shape[-2], shape[-1], diagonal, bool)


def reference(
    how: Attention, q: Array, k: Array, v: Array, mask: Array | None = None
) -> tuple[Array, Array]:
    """The formula in doubles, and the error that float32 may make."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    if q.ndim > 2:
        k, v = (
            x.repeat(q.shape[-3] // x.shape[-3], -3) if x.ndim > 2 and 1 < x.shape[-3] < q.shape[-3] else x
            for x in (k, v)
        )  # fmt: skip
    with np.errstate(all="ignore"):
        scores = how.scale * q @ k.mT
        slack = (q.shape[-1] + 4) * abs(how.scale) * abs(q) @ abs(k).mT
        if how.softcap:
            scores, slack = how.softcap * np.tanh(scores / how.softcap), slack + 8 * how.softcap
        if mask is not None and mask.dtype == bool:
            hidden = how.fill if how.replaces else scores + how.fill
            scores = np.where(mask != how.true_hides, scores, hidden)
        elif mask is not None:
            scores = scores + mask
        if how.diagonal is not None:
            scores = np.where(_triangle(scores.shape, how.diagonal), scores, -np.inf)
        slack = np.where(abs(scores) < 2.0**126, slack + 2 * abs(scores), 0)
        peaks = scores.max(-1, keepdims=True, initial=-np.inf)
        weights = np.exp(scores - peaks)
        weights /= weights.sum(-1, keepdims=True)
        zeroed = np.where(peaks == -np.inf, how.zero_masked, how.zero_nan)
        weights = np.where(np.isnan(weights) & zeroed, 0, weights)
        worst = np.where((weights > 0) & np.isfinite(slack), slack, 0).max(
            -1, keepdims=True, initial=0
        )
        error = (2 * worst + 2 * k.shape[-2] + 32) * EPSILON
        return weights @ v, np.nan_to_num(error * (weights @ abs(v))) + 1e-30


def trial(
    q: Array, k: Array, v: Array, out: Array, new_result: bool = False, **options: Any
) -> Trial:
    scale = options.get("scale")
    scale = default_scale(q.shape) if scale is None else scale
    how = Attention(scale, 0 if options.get("causal") else None)
    scores = prod(out.shape[:-1]) * k.shape[-2]
    moved = sum(x.nbytes for x in (q, k, v, out))
    work = Work(moved, scores * (q.shape[-1] + v.shape[-1]) // (2 if options.get("causal") else 1))
    expected = partial(reference, how, q, k, v, options.get("mask"))
    kwargs = options | {"out": out}
    return Trial(ukern.attention, (q, k, v), kwargs, expected, scores, work, new_result=new_result)


def draw_mask(d: Draw, scores: Shape) -> Array:
    """One that broadcasts to the scores: scattered, causal, or hiding the last keys."""
    shape = tuple(n if d.integer(0, 2) else 1 for n in scores[d.integer(0, len(scores)) :])
    seen = np.asarray(d.rng.random(shape) < d.choice((0.8, 0.1, 1)))
    if len(shape) > 1 and d.flag():
        seen &= _triangle(shape, d.integer(-2, 20))
    elif shape and d.flag():
        seen[..., d.integer(0, shape[-1]) :] = False
    if d.flag():
        return seen
    hidden = d.choice((-np.inf, LOWEST, -1e4))
    return np.where(seen, d.values(shape, FLOAT32) * d.integer(0, 1), hidden).astype(FLOAT32)


def _drawn(d: Draw, least: int) -> Trial:
    queries = d.choice((1, d.integer(least, 9), d.around(16, 5, least)))
    keys = d.choice((d.integer(least, 20), d.around(48, 4, least)))
    depth, width = (d.choice((d.integer(least, 20), 16 * d.integer(1, 4))) for _ in range(2))
    rank, batch, groups, members = (
        d.integer(0, 2),
        *(d.integer(1, 2) for _ in range(2)),
        d.integer(1, 5),
    )
    heads, shared = (
        (batch, groups * members)[2 - rank :],
        (d.choice((batch, 1)), groups)[2 - rank :],
    )
    shapes = (*heads, queries, depth), (*shared, keys, depth), (*shared, keys, width)
    values = [d.values(shape, FLOAT32) for shape in shapes]
    values[0] *= d.choice((1, 4))
    d.spike(d.choice(values))
    q, k, v = (d.place(x, d.choice((1, None))) for x in values)
    if keys and d.integer(0, 9) == 9:
        k, v = np.broadcast_to(k[..., :1], k.shape), np.broadcast_to(v[..., :1, :], v.shape)
    options: dict[str, Any] = {"causal": d.flag(), "scale": d.choice((None, 0.125, -0.25))}
    if d.flag():
        options["mask"] = d.place(draw_mask(d, (*heads, queries, keys)), d.choice((1, None)))
    return trial(q, k, v, d.array((*heads, queries, width), FLOAT32), **options)


def draw(d: Draw, kernel: Kernel) -> Trial:
    return _drawn(d, 1)


def draw_call(d: Draw) -> Trial:
    return _drawn(d, 0)


def _timed(
    heads: int, shared: int, queries: int, keys: int, depth: int, batch: int = 1, **options: Any
) -> Trial:
    shapes = (heads, queries), (shared, keys), (shared, keys), (heads, queries)
    q, k, v, out = (random_array((batch, *s, depth), FLOAT32, i) for i, s in enumerate(shapes))
    return trial(q, k, v, out, **options)


def cases(kernel: Kernel) -> list[Case]:
    return [Case("3x197x64", partial(_timed, 3, 3, 197, 197, 64))]


# Heads, those of the keys, queries, keys and depth.
STANDARD = {
    "minilm": (12, 12, 128, 128, 32), "vit": (12, 12, 197, 197, 64), "whisper": (6, 6, 1500, 1500, 64),
    "prompt": (9, 3, 512, 512, 64), "decoding": (9, 3, 1, 512, 64),
}  # fmt: skip


def standard() -> Iterator[Case]:
    for name, sizes in STANDARD.items():
        build = partial(_timed, *sizes, causal=name == "prompt", new_result=True)
        yield Case(f"attention/{name}/{sizes[2]}x{sizes[3]}", build, "attention", routine=False)


MOST_SWEPT_SCORES, MOST_SWEPT_KEYS = 2**22, 2**15  # over all heads


def _swept(sizes: tuple[int, int, int, int, int, int], masking: str) -> Trial:
    heads, _, queries, keys, _, batch = sizes
    if masking == "padded":  # each text of the batch has its own length
        lengths = np.linspace(keys * 7 // 8, keys // 3, batch).reshape(-1, 1, 1, 1)
        return _timed(*sizes, mask=np.arange(keys) <= lengths)
    if masking == "causal_mask":  # as exported decoders have it
        seen = _triangle((queries, keys), keys - queries)
        return _timed(*sizes, mask=np.where(seen, 0, LOWEST).astype(FLOAT32))
    if masking == "biased":  # by relative position, as in T5 and Swin
        return _timed(*sizes, mask=random_array((1, heads, queries, keys), FLOAT32))
    return _timed(*sizes, causal=masking == "causal")


def sweep(d: Draw) -> Case:
    heads, shared = d.choice(((3, 3), (6, 6), (8, 8), (12, 12), (16, 16), (9, 3), (14, 2), (32, 8)))
    depth, batch = d.choice((64, 64, 64, 32, 40, 80, 128)), d.choice((1, 1, 1, 2, 4, 16))
    keys = min(round(2 ** (d.integer(30, 120) / 10)), MOST_SWEPT_KEYS // (batch * heads))
    kind = d.choice(("self", "self", "decoding", "cross"))
    most = MOST_SWEPT_SCORES // (batch * heads)
    if kind == "self":
        queries = keys = min(keys, isqrt(most))
        masking = d.choice(("unmasked", "causal", "causal_mask", "padded", "biased"))
    else:
        queries = d.choice((1, 1, 1, 4)) if kind == "decoding" else d.integer(2, 500)
        queries, masking = min(queries, most // keys), d.choice(("unmasked", "padded"))
    name = f"attention/{masking}/{batch}x{heads}over{shared}/{queries}x{keys}x{depth}"
    sizes = heads, shared, queries, keys, depth, batch
    return Case(name, partial(_swept, sizes, masking), "attention")
