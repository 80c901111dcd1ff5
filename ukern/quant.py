"""How stored integers stand for real values."""

from dataclasses import dataclass
from math import prod
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from .core.arrays import FLOAT32, INT32, Array, as_array
from .core.views import DType, View


def _numbers(value: Any, name: str, kinds: str, wanted: str) -> Array:
    array = as_array(value, name)
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be {wanted}, not {value!r}")
    if array.size == 0 or array.size not in (1, *array.shape):
        raise ValueError(f"{name} must be one number or a vector, not of shape {array.shape}")
    return array.reshape(-1)


def _checked(scale: Any, zero_point: Any) -> tuple[Array, Array]:
    given = _numbers(scale, "scale", "fiu", "a real number")
    with np.errstate(over="ignore", under="ignore"):
        scales = given.astype(FLOAT32)
    if np.count_nonzero(good := np.isfinite(scales) & (scales > 0)) < good.size:
        raise ValueError(f"scale must be positive and finite in float32, not {given[~good][0]}")
    zero_points = _numbers(zero_point, "zero_point", "iu", "an integer")
    if bad := [zero for zero in zero_points.tolist() if not -128 <= zero <= 255]:
        raise ValueError(f"zero_point must fit uint8 or int8, not be {bad[0]}")
    if 1 < scales.size != zero_points.size > 1:
        raise ValueError(f"scale has {scales.size} values, but zero_point {zero_points.size}")
    return scales, zero_points.astype(INT32)


FREE_ZEROS = 0, 128, -128  # those that some kernel need not correct for


def _zero_class(low: int, high: int) -> tuple[int | None, bool, bool]:
    """All that a plan may know of zero points in this range: a free value, and which types hold them."""
    return low if low == high and low in FREE_ZEROS else None, low >= 0, high < 128


_LONE_CLASSES = {zero: (1, 1, *_zero_class(zero, zero)) for zero in range(-128, 256)}
_WHOLES = frozenset({int, np.uint8, np.int8, np.int32, np.int64})
_REALS = _WHOLES | {float, np.float32, np.float64}
_pair, _set = Struct("=fi").pack, object.__setattr__


class Quant:
    """real = scale * (stored - zero_point).

    Either may be a vector, with one value per row or column. Scales are rounded to float32.
    """

    __slots__ = ("_ukern_key", "_ukern_operand")
    _ukern_key: tuple[
        bytes, int
    ]  # what C tells arguments apart by: the numbers, and how many are scales
    # In place of that, where it is an operand: its class, which is all that a plan may depend on, and
    # the numbers as an array. The class is the counts of scales and of zero points, then `_zero_class`.
    _ukern_operand: tuple[tuple[Any, ...], Array]

    def __init__(self, scale: Any, zero_point: Any = 0) -> None:
        plain = type(scale) in _REALS and type(zero_point) in _WHOLES and 1e-37 < scale < 1e38
        if plain and (kind := _LONE_CLASSES.get(zero_point)):
            numbers = _pair(scale, zero_point)
        else:
            scales, zeros = _checked(scale, zero_point)
            numbers = scales.tobytes() + zeros.tobytes()
            kind = scales.size, zeros.size, *_zero_class(int(zeros.min()), int(zeros.max()))
        # Arrays on bytes are read-only, so the key can never fall out of step with them.
        _set(self, "_ukern_key", (numbers, kind[0]))
        _set(self, "_ukern_operand", (kind, np.frombuffer(numbers, INT32)))

    @property
    def scales(self) -> Array:
        return np.frombuffer(self._ukern_key[0], FLOAT32, self._ukern_key[1])

    @property
    def zero_points(self) -> Array:
        return self._ukern_operand[1][self._ukern_key[1] :]

    @property
    def scale(self) -> Any:
        """A float, or a vector of float32."""
        return self.scales.item() if self.scales.size == 1 else self.scales

    @property
    def zero_point(self) -> Any:
        """An int, or a vector of int32."""
        return self.zero_points.item() if self.zero_points.size == 1 else self.zero_points

    @property
    def channels(self) -> int:
        """1 if it covers a whole tensor."""
        return max(self.scales.size, self.zero_points.size)

    def check(self, name: str, dtype: DType, channels: int = 1, per: str = "") -> None:
        """Raises unless it suits `channels` rows or columns of this type."""
        if self.channels not in (1, channels):
            wanted = f"one, or {channels} (one per {per})" if per else "one"
            raise ValueError(f"{name} has {self.channels} scales or zero points; it needs {wanted}")
        for zero_point in set(self.zero_points.tolist()):
            check_zero_point(zero_point, name, dtype)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Quant cannot be changed; make a new one")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quant) and self._ukern_key == other._ukern_key

    def __hash__(self) -> int:
        return hash(self._ukern_key)

    def __reduce__(self) -> tuple[type, tuple[Array, Array]]:
        return Quant, (self.scales, self.zero_points)

    def __repr__(self) -> str:
        return f"Quant({self.scale!r}, {self.zero_point!r})"


class LiveQuant(NamedTuple):
    """A quantisation that each call supplies: dense vectors, or stacks of them."""

    zeros: View  # uint8 or int32
    scales: View | None = None
    known: int | None = None  # the value of every zero point, if the plan may rely on one
    moved: int = 0  # to be added to each, where packing has changed the values' type

    @classmethod
    def of(
        cls, quant: Quant, numbers: View, scaled: bool, held: Quant | None = None
    ) -> "LiveQuant":
        """For any of this quant's class, whose `_ukern_operand` lies in `numbers`.

        `held` is that quant as packing has restated it.
        """
        scales, zeros, known, *_ = quant._ukern_operand[0]
        reals = numbers.as_strided((scales,), (4,))._replace(dtype=FLOAT32)
        moved = int(held.zero_points[0] - quant.zero_points[0]) if held else 0
        points = numbers.as_strided((zeros,), (4,), 4 * scales)
        return cls(points, reals if scaled else None, known, moved)

    @property
    def varies(self) -> bool:
        return any(prod(view.shape) > 1 for view in (self.zeros, self.scales) if view)


@dataclass(frozen=True)
class FixedPoint:
    """gemmlowp's output stage: sum * multiplier / 2**31 / 2**shift + zero_point, rounded twice."""

    multiplier: int
    shift: int
    zero_point: int

    def __post_init__(self) -> None:
        ranges = {"multiplier": (0, 2**31 - 1), "shift": (0, 31), "zero_point": (-128, 255)}
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | np.integer):
                raise TypeError(f"{name} must be an integer, not {value!r}")
            if not low <= value <= high:
                raise ValueError(f"{name} must be in {low}..{high}, not {value}")
            object.__setattr__(self, name, int(value))
        object.__setattr__(self, "_ukern_key", (self.multiplier, self.shift, self.zero_point))


def stored_range(dtype: DType) -> tuple[int, int]:
    bits = 8 * dtype.itemsize
    return (0, 2**bits - 1) if dtype.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def check_zero_point(zero: int, name: str, dtype: DType) -> None:
    low, high = stored_range(dtype)
    if not low <= zero <= high:
        raise ValueError(f"{name} has zero point {zero}, outside {dtype}'s range {low}..{high}")


def largest_sum(depth: int, a: DType, a_quant: Quant, b: DType, b_quant: Quant) -> int:
    """The greatest magnitude that a sum of this many products can have. Raises if it passes int32."""
    term = 1
    for dtype, quant in (a, a_quant), (b, b_quant):
        (low, high), zeros = stored_range(dtype), quant.zero_points.tolist()
        term *= max(high - min(zeros), max(zeros) - low)
    if depth * term >= 2**31:
        raise ValueError(
            f"a sum of {depth} products could pass int32; with these zero points the most is "
            f"{(2**31 - 1) // term}. Split the depth, and add the parts in a wider type"
        )
    return depth * term


def check_quant(quant: object, name: str) -> Quant:
    if not isinstance(quant, Quant):
        raise TypeError(f"{name} must be a Quant, not {type(quant).__name__}")
    return quant


Clamp = tuple[float, float] | None


def check_clamp(clamp: Any) -> Clamp:
    """`clamp` as two floats. Either bound may be None or infinite."""
    if clamp is None:
        return None
    try:
        low, high = clamp
        # Adding 0.0 refuses strings, which float() would parse.
        low = -np.inf if low is None else float(low + 0.0)
        high = np.inf if high is None else float(high + 0.0)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"clamp must be two numbers (low, high), not {clamp!r}") from None
    if not low <= high:
        raise ValueError(f"clamp must have low <= high, not be {clamp!r}")
    return low, high


def stored_clamp(clamp: Clamp, dtype: DType) -> tuple[int, int]:
    """The bounds of an integer result."""
    least, most = stored_range(dtype)
    if clamp is None:
        return least, most
    low, high = least if clamp[0] == -np.inf else clamp[0], most if clamp[1] == np.inf else clamp[1]
    if not (least <= low <= high <= most and low == int(low) and high == int(high)):
        raise ValueError(f"clamp must be whole numbers in {dtype}'s range {least}..{most}: {clamp}")
    return int(low), int(high)
