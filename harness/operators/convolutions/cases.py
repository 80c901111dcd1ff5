"""The convolutions that the benchmark times."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ukern import Quant
from ukern.steps.window import Window

from ...draws import Draw
from ...memory import random_array
from ...trial import Case, Trial
from ..activations import SWEPT
from ..networks.architectures import ARCHITECTURES, MOBILENETS
from ..networks.sketch import Sketch, Tensor
from .references import trial


class Layer(NamedTuple):
    channels: int
    outputs: int
    side: int  # of the input
    kernel: int = 1
    stride: int = 1
    groups: int = 1
    dilation: int = 1
    images: int = 1

    @property
    def name(self) -> str:
        rest = (f"_{key}{n}" for key, n in zip("ksgdn", self[3:], strict=True) if n != 1)
        return f"{self.channels}to{self.outputs}_{self.side}x{self.side}{''.join(rest)}"

    @property
    def window(self) -> Window:
        padding = self.kernel // 2 * self.dilation
        kernel, stride, dilation = ((n, n) for n in (self.kernel, self.stride, self.dilation))
        return Window(kernel, stride, dilation, (padding, padding, padding, padding))


# Dense 3×3 layers at stride 1, by their channels, outputs and side.
THREE_BY_THREE = [Layer(*sizes, kernel=3) for sizes in (
    (64, 64, 56), (128, 128, 28), (128, 128, 112), (512, 512, 28),  # ResNet and VGG
    (48, 48, 64), (96, 96, 32),  # HRNet
    (64, 64, 128), (128, 64, 128), (256, 128, 64), (512, 256, 32),  # U-Net
    (64, 64, 80), (80, 80, 80), (128, 128, 40), (64, 64, 20), (256, 256, 20),  # YOLO
)]  # fmt: skip
# By their channels, side, stride and groups.
NARROW_GROUPS = [Layer(n, n, side, 3, stride, groups) for n, side, stride, groups in (
    (128, 56, 1, 32), (256, 56, 2, 32), (256, 28, 1, 32), (512, 14, 1, 32), (256, 56, 1, 64),  # ResNeXt
    (24, 112, 2, 3), (56, 28, 1, 7), (152, 14, 1, 19), (368, 7, 1, 46), (96, 28, 1, 6),  # RegNet
)]  # fmt: skip
# DeepLab's pyramids, by their channels, side and dilation.
WIDE_DILATIONS = [Layer(n, 256, side, 3, dilation=dilation) for n, side, dilation in (
    (960, 32, 12), (960, 32, 24), (960, 32, 36), (320, 33, 6), (320, 33, 18), (256, 64, 24),
)]  # fmt: skip


def timed(layer: Layer, layout: str, type: str = "f32", activation: str | None = None) -> Trial:
    window, dtype = layer.window, "f4" if type == "f32" else "u1"
    sides = (layer.side,) * 2, window.output(layer.side, layer.side)
    x, out = (
        random_array((layer.images, *((*size, n) if layout == "NHWC" else (n, *size))), dtype)
        for size, n in zip(sides, (layer.channels, layer.outputs), strict=True)
    )
    shape = layer.outputs, layer.channels // layer.groups, *window.kernel
    if type == "f32":
        weight, bias = random_array(shape, "f4", 1), random_array(shape[:1], "f4", 2)
        return trial(x, weight, bias, layer.groups, window, layout, out, activation=activation)
    weight, bias = random_array(shape, "i1", 1), random_array(shape[:1], "i4", 2) >> 18
    out_quant = Quant(0.03 * np.sqrt(weight[0].size), 128)
    quants = Quant(0.02, 120), Quant(np.full(len(weight), 0.01)), out_quant
    return trial(x, weight, bias, layer.groups, window, layout, out, quants)


def case(layer: Layer, layout: str, group: str, type: str = "f32") -> Case:
    return Case(f"conv/{group}/{layer.name}", partial(timed, layer, layout, type), f"conv/{group}")


class _Tracer(Sketch):
    """Notes an architecture's layers at 224², in place of building it."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.input = self._tensor(3, 224)

    def _tensor(self, channels: int, side: int) -> Tensor:
        return Tensor("", np.empty((0, channels, side, side)))

    def conv(
        self, x: Tensor, outputs: int, size: int, stride: int, activation: str = "", groups: int = 1
    ) -> Tensor:
        side = x.sample.shape[2]
        self.layers.append(Layer(x.channels, outputs, side, size, stride, groups))
        return self._tensor(outputs, -(-side // stride))

    def mean(self, x: Tensor) -> Tensor:
        return self._tensor(x.channels, 1)

    def operator(self, op: str, *inputs: Tensor, activation: str = "", **attrs: Any) -> Tensor:
        x = inputs[0]
        return self._tensor(x.channels, x.sample.shape[2] // 2) if op == "MaxPool" else x


def _layers(*names: str) -> list[Layer]:
    """The different convolutions of these networks, but for those on a single pixel."""
    tracer = _Tracer()
    for name in names:
        ARCHITECTURES[name](tracer, 1)
    return [layer for layer in dict.fromkeys(tracer.layers) if layer.side > 1]


def standard() -> Iterator[Case]:
    mobile, residual = _layers(*MOBILENETS), _layers("resnet18")
    for channels, outputs, side in product((256, 512, 1024), (256, 512, 1024), (16, 26, 52)):
        yield case(Layer(channels, outputs, side), "NCHW", "1x1_nchw")
    for layout in "NCHW", "NHWC":
        for layer in mobile:
            kind = "depthwise" if layer.groups > 1 else "pointwise_and_first"
            yield case(layer, layout, f"{kind}_{layout.lower()}")
        yield from (case(layer, layout, f"resnet18_{layout.lower()}") for layer in residual)
    lists = {
        "3x3": THREE_BY_THREE,
        "narrow_groups": NARROW_GROUPS,
        "wide_dilations": WIDE_DILATIONS,
    }
    for (name, layers), layout in product(lists.items(), ("NCHW", "NHWC")):
        for layer in layers:
            yield replace(case(layer, layout, f"{name}_{layout.lower()}"), routine=False)


SWEPT_KINDS = "dense", "3x3", "pointwise", "depthwise", "depthwise", "grouped", "dilated", "first"
MOST_SWEPT_PRODUCTS = 1e9


def swept(d: Draw) -> Case:
    def channels() -> int:
        return d.choice((8 << d.integer(0, 6), 8 * d.integer(1, 40), d.integer(3, 200)))

    kind = d.choice(SWEPT_KINDS)
    inputs, outputs, groups = channels(), channels(), 1
    if kind == "depthwise":
        groups, outputs = inputs, inputs * d.choice((1, 1, 1, 1, 2))
    elif kind == "grouped":
        groups, each = d.choice((2, 3, 4, 8, 32)), d.choice((2, 4, 4, 8, 16, 24, 32))
        inputs, outputs = groups * each, groups * each * d.choice((1, 1, 2))
    elif kind == "first":
        inputs, outputs = d.choice((3, 3, 1, 4)), d.choice((16, 24, 32, 64))
    kernel = 1 if kind == "pointwise" else d.choice((3, 3, 3, 5, 7))
    dilation = d.choice((1, 1, 1, 1, 1, 2, 4, 12, 24)) if kernel == 3 else 1
    side = d.choice((7 << d.integer(0, 5), 8 << d.integer(0, 7), d.integer(5, 300)))
    stride, images = d.choice((1, 1, 2)), d.choice((1, 1, 1, 2, 8))
    if kind in ("3x3", "dilated"):  # a backbone's, which Winograd serves, and a segmenter's pyramid
        inputs, outputs = (16 * d.integer(2, 16) for _ in range(2))
        kernel, stride, dilation = 3, 1, d.choice((2, 4, 6, 12, 18, 24)) if kind == "dilated" else 1
    layer = Layer(inputs, outputs, side, kernel, stride, groups, dilation, images)
    each_pixel = max(outputs * inputs // groups * kernel**2 / stride**2, 400 * max(inputs, outputs))
    while layer.images * layer.side**2 * each_pixel > MOST_SWEPT_PRODUCTS and layer.side > 7:
        layer = layer._replace(side=layer.side * 2 // 3)
    layout, type = d.choice(("NCHW", "NHWC")), d.choice(("f32", "f32", "f32", "u8"))
    activation = d.choice(SWEPT) if type == "f32" and d.flag() else None
    name = "/".join(filter(None, ("conv", type, layout.lower(), layer.name, activation)))
    return Case(name, partial(timed, layer, layout, type, activation), "Conv2d")
