"""The stages that a chain is made of. They work on (images, height, width, channels) views."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..core.views import Shape, View, ceil_div
from ..core.work import Work
from ..quant import Clamp, FixedPoint, Quant
from .elementwise import Map

if TYPE_CHECKING:
    from .filters import Filter

Pair = tuple[int, int]
Sides = tuple[int, int, int, int]  # top, left, bottom, right
MOST_AVERAGED = 2**23  # bytes whose sum fits int32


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

    def work(self, image: Shape, outputs: int, itemsize: int, depth: int) -> Work:
        """Of sliding over `image` to make `outputs` channels, each a product over `depth` channels;
        a pool's depth is 0. Padding needs no arithmetic, and what a stride steps over is not read."""
        (images, height, width, channels), (down, across) = image, self.output(*image[1:3])
        pixels = min(height, down * self.kernel[0]) * min(width, across * self.kernel[1])
        read, results = images * pixels * channels * itemsize, images * down * across * outputs
        taps = images * outputs * _taps(self, 0, height, down) * _taps(self, 1, width, across)
        combined = () if depth else (("alu", max(0, taps - results) * itemsize / 4),)
        arithmetic = "f32" if itemsize > 1 else "u8s8"
        return Work(read + results * itemsize, taps * depth, arithmetic, combined, read)

    def output(self, height: int, width: int) -> Pair:
        top, left, bottom, right = self.padding
        return (
            (top + height + bottom - self.reach(0)) // self.stride[0] + 1,
            (left + width + right - self.reach(1)) // self.stride[1] + 1,
        )


@lru_cache(1024)  # a chain's tiles ask the same again and again
def _taps(window: Window, axis: int, extent: int, outputs: int) -> int:
    """Those that meet the image along one axis, over all outputs."""
    # Taps and outputs play the same part in this sum, so it runs over the fewer.
    sides = (window.kernel[axis], window.dilation[axis]), (outputs, window.stride[axis])
    (few, apart), (many, step) = sorted(sides)
    total = 0
    for at in range(-window.padding[axis], few * apart - window.padding[axis], apart):
        total += max(0, min(many, ceil_div(extent - at, step)) - max(0, -(at // step)))
    return total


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
