"""A sliding window as a file describes it, and the padding that this means for one image size."""

from typing import NamedTuple

from ..core.views import ceil_div

Pair = tuple[int, int]
Padding = tuple[int, int, int, int]  # top, left, bottom, right
NO_PADDING: Padding = (0, 0, 0, 0)


class Geometry(NamedTuple):
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = NO_PADDING
    same: str = ""  # SAME_UPPER or SAME_LOWER, in place of `padding`
    ceil: bool = False  # a last window may hang over the padding
    count_padding: bool = False  # in an average's divisor
    counted: Padding = NO_PADDING  # once settled: the part of `padding` that counts

    def span(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def settled(self, size: Pair) -> "Geometry":
        """The same windows on an image of this size, by `padding` and `counted` alone."""
        (top, bottom, below), (left, right, beyond) = (self._pad(a, size[a]) for a in (0, 1))
        counted = (top, left, bottom, right) if self.count_padding else NO_PADDING
        padding = top, left, bottom + below, right + beyond
        return Geometry(self.kernel, self.stride, self.dilation, padding, counted=counted)

    def _pad(self, axis: int, size: int) -> tuple[int, int, int]:
        """Before, after, and the overhang past that."""
        stride, span = self.stride[axis], self.span(axis)
        if self.same:
            total = max(0, (ceil_div(size, stride) - 1) * stride + span - size)
            before = (total + (self.same == "SAME_LOWER")) // 2
            return before, total - before, 0
        before, after = self.padding[axis], self.padding[axis + 2]
        room = before + size + after - span
        last = ceil_div(room, stride) * stride
        # A window that would start past the image is dropped.
        return before, after, last - room if self.ceil and 0 <= last < before + size else 0

    def padded(self, size: Pair) -> Pair:
        top, left, bottom, right = self.padding
        return top + size[0] + bottom, left + size[1] + right

    def output(self, size: Pair) -> Pair:
        """Of a settled geometry."""
        padded = self.padded(size)
        height, width = ((padded[a] - self.span(a)) // self.stride[a] + 1 for a in (0, 1))
        if min(height, width, *size) < 1:
            raise ValueError(
                f"its window of {self.span(0)}×{self.span(1)} does not fit "
                f"the {size[0]}×{size[1]} image, padded to {padded[0]}×{padded[1]}"
            )
        return height, width

    def misses(self, size: Pair) -> bool:
        """Whether some window of a settled geometry holds nothing but padding."""
        for axis, count in enumerate(self.output(size)):
            before, step = self.padding[axis], self.dilation[axis]
            starts = range(-before, count * self.stride[axis] - before, self.stride[axis])
            if starts[-1] >= size[axis] or before >= self.span(axis):
                return True
            if step > size[axis] and any(start % step >= size[axis] for start in starts):
                return True
        return False
