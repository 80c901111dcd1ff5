"""Random trials. A family draws its arguments from a Draw, which hypothesis or a seed can drive."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

import ukern
from ukern._native import ffi, lib
from ukern.calls import raise_for
from ukern.core.arrays import UINT8, Array, address, native
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.views import Shape

from .bfloat16 import cast, numbers
from .memory import POISON, Guarded, random_values
from .trial import Trial

T = TypeVar("T")


class Draw:
    """Every choice comes from `integer(low, high)`, inclusive, and is simplest at `low`."""

    def __init__(self, integer: Callable[[int, int], int]) -> None:
        self.integer = integer
        self.rng = np.random.default_rng(integer(0, 2**16))
        self._guarded: list[Guarded] = []

    @classmethod
    def seeded(cls, seed: int) -> "Draw":
        rng = np.random.default_rng(seed)
        return cls(lambda low, high: int(rng.integers(low, high + 1)))

    @classmethod
    def replaying(cls, choices: Sequence[int]) -> "Draw":
        """Repeats a case that the fuzzer printed."""
        left = iter(choices)
        return cls(lambda low, high: next(left, low))

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return bool(self.integer(0, 1))

    def around(self, tile: int, tiles: int = 3, least: int = 1) -> int:
        """A length of up to `tiles` whole tiles, and any remainder."""
        rest = self.choice((0, 1, tile - 1, self.integer(0, tile - 1)))
        return max(least, self.integer(0, tiles) * tile + rest)

    def permutation(self, count: int) -> tuple[int, ...]:
        left = list(range(count))
        return tuple(left.pop(self.integer(0, len(left) - 1)) for _ in range(count))

    def values(self, shape: Shape, dtype: Any) -> Array:
        """Random values; for 8-bit types, sometimes only the extremes."""
        values = random_values(self.rng, shape, dtype)
        if values.itemsize == 1 and values.dtype.kind in "iu" and self.integer(0, 3) == 3:
            info = np.iinfo(values.dtype)
            return np.where(values & 7, info.max, info.min).astype(dtype)
        return values

    def spike(self, array: Any) -> None:
        """Now and then makes one element of a float array NaN, infinite or subnormal."""
        if isinstance(array, np.ndarray) and numbers(array).dtype.kind == "f" and array.size:
            tiny = (
                2.0**-133 if is_bfloat16(array.dtype) else np.finfo(array.dtype).smallest_subnormal
            )
            if value := self.choice((0, 0, 0, 0, 0, 0, np.nan, np.inf, -np.inf, tiny)):
                array[tuple(self.integer(0, n - 1) for n in array.shape)] = cast(value, array.dtype)

    def place(self, values: Array, dense_axes: int | None = None) -> Array:
        """A guarded copy. Axes before the last `dense_axes` get gaps and may run backwards.

        With None, the axes also come in any order and the elements in either byte order.
        """
        rank = values.ndim
        order = tuple(range(rank))
        if dense_axes is None:
            order = self.permutation(rank) if self.flag() else order
            dense_axes = self.choice((rank, 1, 0))
            if self.integer(0, 7) == 7 and not is_bfloat16(values.dtype):
                values = values.astype(values.dtype.newbyteorder())
        strides, span = [0] * rank, values.itemsize
        for depth, axis in enumerate(reversed(order)):
            sign = 1
            if depth >= dense_axes:
                span += self.choice((0, values.itemsize, -span % 64, self.integer(1, 9)))
                sign = -1 if self.integer(0, 3) == 3 else 1
            strides[axis] = sign * span
            span *= max(1, values.shape[axis])
        # Against a page, one end is always on a cache line; a margin lets both be anywhere.
        margin = self.choice((0, 0, 0, values.itemsize, 1))
        at_end = self.flag()
        return self._guard(values, tuple(strides), at_end, margin and margin * self.integer(1, 63))

    def array(self, shape: Shape, dtype: Any, dense_axes: int | None = None) -> Array:
        return self.place(self.values(shape, dtype), dense_axes)

    def _guard(self, values: Array, strides: Shape, at_end: bool, margin: int = 0) -> Array:
        self._guarded.append(Guarded(values, strides, at_end, margin))
        return self._guarded[-1].array

    def verify(self, trial: Trial, plan: ukern.Plan) -> None:
        """Runs a plan of a drawn trial on a guarded, poisoned workspace, and checks it."""
        poison = np.full(plan.workspace_bytes, POISON, UINT8)
        workspace = ffi.cast("char *", address(self._guard(poison, (1,), at_end=True)))

        def run() -> Array:
            raise_for(lib.uk_run(plan.c.program, plan.c.arrays, workspace, ffi.NULL), plan.program)
            return plan.outputs[0]

        self.check(trial, run)

    def check(self, trial: Trial, run: Callable[[], Array]) -> None:
        """Checks the result, and that no byte between the arrays' elements has changed."""
        with np.errstate(invalid="ignore"):  # references meet infinities too
            trial.check(lambda: (result := run()).astype(native(result.dtype)))
        for guarded in self._guarded:
            guarded.check_gaps()
