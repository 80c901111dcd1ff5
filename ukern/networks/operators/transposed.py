"""ConvTranspose. Its weights take a convolution's order, so that the same passes serve both."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.builder import Builder
from ...core.views import Shape
from ...steps.layers import Image, Layer
from ...steps.transposed import transposed_convolution, transposed_output
from ...steps.window import NO_PADDING, Pair
from ..nodes import IMAGES, Known, Node
from ..scope import Operation, Scope
from ..tensors import Constant, Name, QuantisedTensor, dequantised
from .conversions import as_tensor
from .weighted import Conv, Weighted, read_weights
from .windows import add_windowed, read_window


def _by_output(weight: Constant, groups: int) -> Constant:
    """From (in, out / groups, ...) to (out, in / groups, height, width)."""
    channels, each, *kernel = weight.shape
    shape = groups * each, channels // groups, *(1, *kernel)[-2:]

    def moved(values: Array) -> Array:
        return values.reshape(groups, channels // groups, each, -1).swapaxes(1, 2).reshape(shape)

    def per_output(values: Array) -> Array | None:
        if values.size == 1:
            return values.reshape(1, 1, 1, 1)
        if values.size == values.shape[1] or values.size == len(values) == groups:
            return np.broadcast_to(values.reshape(len(values), -1), (groups, each)).reshape(
                -1, 1, 1, 1
            )
        return None

    if isinstance(weight, QuantisedTensor):
        scales, zeros = per_output(weight.scales), per_output(weight.zero_points)
        if scales is not None and zeros is not None:
            return QuantisedTensor(moved(weight.values), scales, zeros)
    return moved(dequantised(weight))


def _sides(o: Operation, attribute: str, rank: int, least: int) -> Pair | None:
    """Some exporters give an output_shape with its batch and channels."""
    if not (values := o.attrs.pop(attribute, None)):
        return None
    if (
        len(values) not in (rank, rank + 2 * (attribute == "output_shape"))
        or min(values[-rank:]) < least
    ):
        raise ValueError(f"{attribute}={values[:8]} must be {rank} numbers from {least}")
    return values[-2] if rank == 2 else least, values[-1]


class ConvTranspose(Weighted, reads="ConvTranspose"):
    _: KW_ONLY
    output_padding: Pair = (0, 0)
    output_shape: Pair | None = None
    channel_axis, takes = -3, IMAGES
    limits = Conv.limits

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, weight = as_tensor(s, o, o.input(0)), read_weights(s, o.input(1), "weight")
        bias = read_weights(s, o.input(2), "bias") if o.input(2) else None
        kernel, groups = weight.shape[2:], o.attrs.pop("group", 1)
        window = read_window(o, kernel, transposed=True)
        if groups < 1 or weight.shape[0] % groups:
            raise ValueError(f"group={groups} does not divide its {weight.shape[0]} channels")
        weight = _by_output(weight, groups)
        if bias is not None and bias.shape != weight.shape[:1]:
            raise ValueError(
                f"its bias has shape {bias.shape}, but it has {weight.shape[0]} filters"
            )
        op = cls(
            weight, bias, groups, window, output_shape=_sides(o, "output_shape", len(kernel), 1),
            output_padding=_sides(o, "output_padding", len(kernel), 0) or (0, 0),
        )  # fmt: skip
        return add_windowed(s, o, op, x, len(kernel))

    @staticmethod
    def is_inferred_from_a_pixel(attributes: Collection[str]) -> bool:
        """onnx gives the wrong rank if output_shape is smaller than the input."""
        return "output_shape" in attributes

    @staticmethod
    def without_auto_pad(
        attrs: dict[str, Any], constants: Sequence[Shape]
    ) -> dict[str, Any] | None:
        """The standard says size * stride. onnx adds output_padding to that, and never pads outwards."""
        kernel, mode = constants[1][2:], attrs.pop("auto_pad")
        if not kernel or "output_shape" in attrs or not mode.startswith(b"SAME"):
            return None
        ones = [1] * len(kernel)
        axes = zip(kernel, attrs.get("strides", ones), attrs.get("dilations", ones), strict=True)
        excess = [(size - 1) * dilation + 1 - stride for size, stride, dilation in axes]
        pads = [0] * len(kernel) + [max(n, 0) for n in excess]
        return attrs | {"pads": pads, "output_padding": [max(-n, 0) for n in excess]}

    def _cut(self, axis: int, size: int) -> Pair:
        """The pixels to cut off before and after; a negative count adds them."""
        window, extra = self.window, self.output_padding[axis]
        if not (self.output_shape or window.same):
            return window.padding[axis], window.padding[axis + 2] - extra
        wanted = self.output_shape[axis] if self.output_shape else size * window.stride[axis]
        total = transposed_output(window._replace(padding=NO_PADDING), axis, size) + extra - wanted
        before = max(0, (total + (window.same != "SAME_UPPER")) // 2)
        return before, total - before - extra

    def specialise(self, node: Node, known: Known) -> list[Node]:
        if len(shape := known.shapes[node.inputs[0]]) != 4:
            raise ValueError("its window does not have the rank of the image")
        (top, bottom), (left, right) = self._cut(0, shape[2]), self._cut(1, shape[3])
        window = self.window._replace(padding=(top, left, bottom, right), same="")
        op = self.having(window=window, output_padding=(0, 0), output_shape=None)
        return [node._replace(op=op)]

    def infer(self, x: Shape) -> Shape:
        sides = [transposed_output(self.window, axis, x[axis + 2]) for axis in (0, 1)]
        if min(*sides, *x[2:]) < 1:
            raise ValueError("the image is empty, or its padding leaves no output")
        return x[0], self.output_channels(x), *sides

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        assert self.filter, "the graph is packed"
        return transposed_convolution(self.filter, self.window, image, node.dtype, node.label)
