"""Draws of further operators for random graphs. Every module here is found by itself."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple


class Topic(NamedTuple):
    """What a module may define, each under its name in capitals.

    A draw is `f(g: Drawing, x: Value)`. It writes nodes on the float32 tensor `x` with `g.w`, and
    returns the name or the Value of a float32 result, or None if `x` or the opset does not suit it.
    """

    draws: Sequence[Callable[..., Any]] = ()
    # Draws for 8-bit graphs too: on small multiples of a power of two, they round nothing.
    exact: Sequence[Callable[..., Any]] = ()
    # By operator, where onnx's evaluator is wrong or slow: `f(attrs, *inputs)` gives the result or a
    # list of them. The opset is among the attributes.
    formulas: Mapping[str, Callable[..., Any]] = {}


@cache
def topics() -> dict[str, Topic]:
    found = {}
    for _, name, _ in pkgutil.iter_modules(__path__):
        defined = vars(import_module(f"{__name__}.{name}"))
        found[name] = Topic(
            **{f: defined[f.upper()] for f in Topic._fields if f.upper() in defined}
        )
    return found
