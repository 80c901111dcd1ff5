"""A trial is one call with its independent reference. Tests, benchmarks and the tuner all run them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import Array
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.program import Work

from .bfloat16 import cast, numbers


class Mismatch(AssertionError):
    """A result differs from its reference."""


@dataclass(frozen=True)
class Trial:
    operator: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # From the arrays' present contents: the right result, and the error allowed (None for no error).
    reference: Callable[[], tuple[Array, Array | float | None]]
    elements: int = 0
    work: Work = field(default_factory=Work)
    # For a race of plain calls: every side allocates its result, which `out` only describes.
    new_result: bool = field(default=False, kw_only=True)

    def plan(self, kernel: str | None = None, threads: int | None = 1) -> ukern.Plan:
        return ukern.plan(self.operator, *self.args, **self.kwargs, kernel=kernel, threads=threads)

    def call(self, threads: int | None = 1) -> Any:
        """The one-shot call."""
        return self.operator(*self.args, **self.kwargs, threads=threads)

    def check(self, run: Callable[[], Any]) -> None:
        """Raises Mismatch unless `run`, a plan or call of this trial, gives the reference."""
        expected, tolerance = self.reference()
        out = self.kwargs.get("out")
        arrays = [a for a in self.args if isinstance(a, np.ndarray)]
        if out is not None and not any(np.may_share_memory(out, a) for a in arrays):
            spoil(out, expected)
        compare(run(), expected, tolerance)


@dataclass(frozen=True)
class Case:
    """A named trial that is built when its turn comes, since its arrays may be large."""

    name: str
    build: Callable[[], Trial]
    group: str = ""  # cases of one group share a geometric mean
    routine: bool = True  # else `ukern bench` times it only beside peers or when a filter names it


def uses_winograd(plan: ukern.Plan) -> bool:
    return any("winograd" in name for name in plan.kernels)


def may_use_winograd(plan: ukern.Plan) -> bool:
    """As it stands, or as a tuning file could have it."""
    return any("winograd" in decision.key for decision in plan.program.decisions)


def uses_bfloat16(plan: ukern.Plan) -> bool:
    return any("bf16" in name for name in plan.kernels)


def largest_finite(values: Array) -> float:
    return float(np.max(np.abs(values.astype(float)), initial=0, where=np.isfinite(values)))


def spoil(out: Array, expected: Array) -> None:
    """Makes every element wrong, so that one left unwritten cannot pass on an earlier result."""
    if out.dtype.kind == "f" or is_bfloat16(out.dtype):
        out[...] = cast(np.where(np.isnan(numbers(expected)), 1, np.nan), out.dtype)
    elif out.dtype.kind in "iu":
        out[...] = ~expected.astype(out.dtype)


def compare(result: Array, expected: Array, tolerance: Array | float | None) -> None:
    if result.shape != expected.shape:
        raise Mismatch(f"the result has shape {result.shape}, not {expected.shape}")
    if tolerance is None:
        if result.dtype != expected.dtype:
            raise Mismatch(f"the result has dtype {result.dtype}, not {expected.dtype}")
        if result.tobytes() == expected.tobytes():
            return
        tolerance = 0.0
    result, expected = numbers(result), numbers(expected)
    with np.errstate(invalid="ignore", over="ignore"):
        near = np.abs(result.astype(np.float64) - expected) <= tolerance
    wrong = ~(near | (result == expected) | (np.isnan(result) & np.isnan(expected)))
    if wrong.any():
        at = tuple(map(int, np.argwhere(wrong)[0]))
        raise Mismatch(
            f"{wrong.sum()} of {wrong.size} elements are wrong; "
            f"at {at} the result is {result[at]}, not {expected[at]}"
        )
