"""ukern.attention"""

from numbers import Real
from typing import Any

import numpy as np

from ..calls import CallBuilder, call
from ..core.arrays import BOOL, FLOAT32, Array, as_array, native
from ..core.views import View, held
from ..repeats import repeatable
from ..steps.attention import Attention, attend, default_scale, result_shape
from ..steps.relayout import staged

LARGEST = float(np.finfo(FLOAT32).max)


@repeatable
def attention(
    q: Any, k: Any, v: Any, *, mask: Any = None, causal: bool = False, scale: float | None = None,
    out: Any = None, threads: int | None = None,
) -> Array:  # fmt: skip
    """softmax(scale * q @ k.mT + mask) @ v in float32, without holding the scores.

    q is (..., heads, queries, depth), k is (..., heads, keys, depth) and v (..., heads, keys, width).
    k and v may have fewer heads, each for a group of q's. `scale` is 1 / sqrt(depth) by default.
    A boolean mask is True where a query sees a key; with `causal`, query i sees the keys up to i.
    A query that sees no key gives zeros.
    """
    if not isinstance(causal, bool | np.bool_):
        raise TypeError(f"causal must be True or False, not {type(causal).__name__}")
    if scale is not None:
        if not isinstance(scale, Real):
            raise TypeError(f"scale must be a number, not {type(scale).__name__}")
        if not abs(scale := float(scale)) <= LARGEST:
            raise ValueError(f"scale must be a finite float32, not {scale}")
    given = {"q": q, "k": k, "v": v} | ({} if mask is None else {"mask": mask})
    arrays = tuple([as_array(value, name) for name, value in given.items()])
    result: Array = call(_compile, (bool(causal), scale), arrays, out, threads)
    return result


def _compile(b: CallBuilder, causal: bool, scale: float | None, *views: View) -> None:
    for name, view in zip(("q", "k", "v", "mask"), views, strict=False):
        if native(view.dtype) != FLOAT32 and (name != "mask" or view.dtype != BOOL):
            allowed = "bool or float32" if name == "mask" else "float32"
            raise TypeError(f"{name} has dtype {view.dtype}; it must be {allowed}")
    out = b.output(result_shape(*[view.shape for view in views]), FLOAT32)
    how = Attention(
        default_scale(views[0].shape) if scale is None else scale, 0 if causal else None
    )
    natives = [x if x.dtype.isnative else staged(b, held(x)).broadcast(x.shape) for x in views]
    attend(b, how, out, *natives)
