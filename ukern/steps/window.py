"""How a filter or a pool slides over an image. Axis 0 runs down, and axis 1 across."""

from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import NamedTuple

from ..core.program import Work
from ..core.sizes import is_free, typical
from ..core.views import Shape, ceil_div

Pair = tuple[int, int]
Sides = tuple[int, int, int, int]  # top, left, bottom, right
NO_PADDING: Sides = (0, 0, 0, 0)


class Band(NamedTuple):
    """Outputs along one axis whose windows have the same taps inside the image."""

    outputs: range
    taps: range


class Span(NamedTuple):
    """What one layer reads along one axis for a range of its outputs."""

    start: int
    stop: int
    before: int  # pixels of padding
    after: int


class Window(NamedTuple):
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Sides = NO_PADDING
    counted: Sides = NO_PADDING  # the part of the padding that counts in an average's divisor
    # A file may leave the padding to the image's size. `settled` turns these into the above.
    same: str = ""  # SAME_UPPER or SAME_LOWER
    ceil: bool = False  # a last window may hang over the padding
    count_padding: bool = False
    transposed: bool = False  # it slides over the output, and its padding is cut off that

    def unpadded(self) -> "Window":
        """What decides how a filter is packed."""
        return Window(self.kernel, self.stride, self.dilation, transposed=self.transposed)

    def reach(self, axis: int) -> int:
        """The pixels from the first tap to the last."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def span(self, axis: int, outputs: int) -> int:
        """The pixels that one tap passes over for this many outputs."""
        return (outputs - 1) * self.stride[axis] + 1

    def reads(self, axis: int, extent: int, first: int, end: int) -> Span:
        """For the outputs from `first` to `end`, along an image of this many pixels."""
        low = first * self.stride[axis] - self.padding[axis]
        high = low + self.span(axis, end - first) + self.reach(axis) - 1
        start, stop = min(max(low, 0), extent), min(max(high, 0), extent)
        before = min(max(-low, 0), high - low)
        return Span(start, stop, before, high - low - before - (stop - start))

    def gathered(self, axis: int, outputs: int) -> int:
        """The pixels that all taps pass over, without the gaps that a wide dilation leaves."""
        span = self.span(axis, outputs)
        return span + (self.kernel[axis] - 1) * min(self.dilation[axis], span)

    def bands(self, axis: int, extent: int) -> list[Band]:
        """All outputs along an image of this many pixels, in order."""
        step, apart, before = self.stride[axis], self.dilation[axis], self.padding[axis]
        outputs = (before + extent + self.padding[axis + 2] - self.reach(axis)) // step + 1
        cuts = {0, outputs}
        for tap in range(self.kernel[axis]):  # where it enters the image, and where it leaves
            cuts |= {ceil_div(edge + before - tap * apart, step) for edge in (0, extent)}
        bands = []
        for start, stop in pairwise(sorted(cut for cut in cuts if 0 <= cut <= outputs)):
            origin = start * step - before
            last = min(self.kernel[axis], ceil_div(extent - origin, apart))
            bands.append(Band(range(start, stop), range(max(0, -(origin // apart)), last)))
        return bands

    def work(self, image: Shape, outputs: int, itemsize: int, depth: int) -> Work:
        """Of sliding over `image` to make `outputs` channels, each a product over `depth` channels;
        a pool's depth is 0. Padding needs no arithmetic, and what a stride steps over is not read."""
        arithmetic = "f32" if itemsize > 1 else "u8s8"
        if self.transposed:  # each pixel meets every tap
            pixels, read = prod(image[:3]), prod(image) * itemsize
            results, taps = (
                pixels * outputs * prod(self.stride),
                pixels * outputs * prod(self.kernel),
            )
            return Work(read + results * itemsize, taps * depth, arithmetic, read=read)
        if is_free(*self.kernel, *self.padding):
            window = Window._make([tuple(map(typical, each)) for each in self[:5]] + [*self[5:]])
            return window.work(image, outputs, itemsize, depth)
        images, height, width, channels = map(typical, image)
        down, across = self.output(height, width)
        pixels = min(height, down * self.kernel[0]) * min(width, across * self.kernel[1])
        read, results = images * pixels * channels * itemsize, images * down * across * outputs
        taps = images * outputs * _taps(self, 0, height, down) * _taps(self, 1, width, across)
        combined = () if depth else (("alu", max(0, taps - results) * itemsize / 4),)
        return Work(read + results * itemsize, taps * depth, arithmetic, combined, read)

    def padded(self, height: int, width: int) -> Pair:
        top, left, bottom, right = self.padding
        return top + height + bottom, left + width + right

    def output(self, height: int, width: int) -> Pair:
        """Under 1 if the window does not fit."""
        rows, columns = self.padded(height, width)
        down, across = self.stride
        return (rows - self.reach(0)) // down + 1, (columns - self.reach(1)) // across + 1

    def settled(self, height: int, width: int) -> "Window":
        """The same windows on an image of this size, by `padding` and `counted` alone."""
        (top, bottom, below), (left, right, beyond) = self._pad(0, height), self._pad(1, width)
        counted = (top, left, bottom, right) if self.count_padding else NO_PADDING
        padding = top, left, bottom + below, right + beyond
        return Window(self.kernel, self.stride, self.dilation, padding, counted)

    def _pad(self, axis: int, size: int) -> tuple[int, int, int]:
        """Before, after, and the overhang past that."""
        stride, reach = self.stride[axis], self.reach(axis)
        if self.same:
            total = max(0, (ceil_div(size, stride) - 1) * stride + reach - size)
            before = (total + (self.same == "SAME_LOWER")) // 2
            return before, total - before, 0
        before, after = self.padding[axis], self.padding[axis + 2]
        room = before + size + after - reach
        last = ceil_div(room, stride) * stride
        # A window that would start past the image is dropped.
        return before, after, last - room if self.ceil and 0 <= last < before + size else 0

    def misses(self, *size: int) -> bool:
        """Whether some window holds nothing but padding."""
        for axis, count in enumerate(self.output(*size)):
            before, step = self.padding[axis], self.dilation[axis]
            stride, extent = self.stride[axis], size[axis]
            if (count - 1) * stride - before >= extent or before >= self.reach(axis):
                return True
            if step > extent and any((i * stride - before) % step >= extent for i in range(count)):
                return True
        return False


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
