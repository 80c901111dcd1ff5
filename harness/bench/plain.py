"""Plain calls: an operator as users write it, on NumPy's own arrays and with a new result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

import ukern
from ukern._native import lib
from ukern.core.arrays import Array, address

from ..trial import Trial


def _from_numpy(x: Array) -> Array:
    """A copy with the same strides, aligned however `np.empty` happens to align it."""
    if x.flags.forc:
        return x.copy(order="K")
    low, high = byte_bounds(x)
    copy = np.ndarray(x.shape, x.dtype, np.empty(high - low, np.uint8), address(x) - low, x.strides)
    copy[...] = x
    return copy


def plain_trial(trial: Trial) -> Trial | None:
    """None for work in place, which has no new result."""
    if any(x is trial.kwargs.get("out") for x in trial.args if isinstance(x, np.ndarray)):
        return None
    args = tuple(_from_numpy(x) if isinstance(x, np.ndarray) else x for x in trial.args)
    return replace(trial, args=args, new_result=True)


def plain_call(trial: Trial) -> Callable[[], Any]:
    """It passes nothing that a user would leave out."""
    args = trial.args
    if trial.operator is ukern.transpose and args[1] == (1, 0):
        args = args[:1]
    options = {k: value for k, value in trial.kwargs.items() if k != "out" and value is not None}
    return partial(trial.operator, *args, **options)


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """A plain call names no thread count, so it is capped from outside, as the peers are."""
    before = lib.uk_get_thread_limit()
    lib.uk_set_thread_limit(threads)
    try:
        yield
    finally:
        lib.uk_set_thread_limit(before)
