"""The stages that a chain is made of. They work on (images, height, width, channels) views."""

from typing import TYPE_CHECKING, NamedTuple

from ..core.views import View
from ..quant import Clamp, FixedPoint, Quant
from .elementwise import Map

if TYPE_CHECKING:
    from .filters import Filter

Pair = tuple[int, int]
Sides = tuple[int, int, int, int]  # top, left, bottom, right


class Window(NamedTuple):
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Sides = (0, 0, 0, 0)

    def reach(self, axis: int) -> int:
        """The pixels from the first tap to the last; axis 0 runs down, axis 1 across."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def span(self, axis: int, outputs: int) -> int:
        """The pixels that one tap passes over for this many outputs."""
        return (outputs - 1) * self.stride[axis] + 1

    def gathered(self, axis: int, outputs: int) -> int:
        """The pixels that all taps pass over, without the gaps that a wide dilation leaves."""
        span = self.span(axis, outputs)
        return span + (self.kernel[axis] - 1) * min(self.dilation[axis], span)

    def output(self, height: int, width: int) -> Pair:
        top, left, bottom, right = self.padding
        return (
            (top + height + bottom - self.reach(0)) // self.stride[0] + 1,
            (left + width + right - self.reach(1)) // self.stride[1] + 1,
        )


class Quants(NamedTuple):
    input: Quant
    weight: Quant  # one scale, or one per output channel
    out: Quant | FixedPoint | None  # without one, the result is the sum as int32, or else float32


class Conv(NamedTuple):
    filter: "Filter"
    window: Window
    clamp: Clamp = None  # in stored values
    hard_swish: bool = False  # floats only, in place of a clamp
    label: str = ""


class Pool(NamedTuple):
    kind: str  # "max" or "average"
    window: Window
    counted: Sides = (0, 0, 0, 0)  # how much of the padding counts in an average's divisor
    quants: tuple[Quant, Quant] | None = None  # of the input and output of a uint8 average
    label: str = ""


class Apply(NamedTuple):
    """An elementwise operation on the running tensor, and on `other`, which broadcasts to it."""

    map: Map
    other: View | None = None
    first: bool = False  # `other` is the first operand
    label: str = ""


Stage = Conv | Pool | Apply
