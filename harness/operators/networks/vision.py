"""A detector, a segmenter and a vision transformer with seeded weights, as PyTorch exports them."""

from typing import Any

import numpy as np

from ukern.core.arrays import FLOAT32
from ukern.networks.tensors import Port

from .sketch import square
from .transformers import Layers, Sizes
from .writing import Writer

CLASSES, PATCH = 80, 16
VIT = Sizes(6, 3, 3, 64, 768)  # half the layers of ViT-Tiny


class Convolutions(Writer):
    def __init__(self, activation: str) -> None:
        super().__init__(17)
        self.activation, self.rng, self.channels = (
            activation,
            np.random.default_rng(0),
            {"input": 3},
        )

    def having(self, channels: int, name: str) -> str:
        self.channels[name] = channels
        return name

    def linear(self, x: str, outputs: int, size: int = 1, stride: int = 1) -> str:
        weight = self.rng.standard_normal((outputs, self.channels[x], size, size), FLOAT32)
        weight *= (2 / weight[0].size) ** 0.5
        bias = self.rng.standard_normal(outputs, FLOAT32) / 4
        return self.having(outputs, self("Conv", x, weight, bias, **square(size, stride)))

    def conv(self, x: str, outputs: int, size: int = 1, stride: int = 1) -> str:
        y = self.linear(x, outputs, size, stride)
        y = self("Mul", y, self("Sigmoid", y)) if self.activation == "silu" else self("Relu", y)
        return self.having(outputs, y)

    def joined(self, *parts: str) -> str:
        return self.having(sum(self.channels[x] for x in parts), self("Concat", *parts, axis=1))

    def pooled(self, x: str, **window: Any) -> str:
        return self.having(self.channels[x], self("MaxPool", x, **window))

    def doubled(self, x: str, mode: str) -> str:
        """By a Resize of this mode, or by a ConvTranspose that halves the channels."""
        n = self.channels[x]
        if mode == "transposed":
            weight = self.rng.standard_normal((n, n // 2, 2, 2), FLOAT32) / n**0.5
            return self.having(n // 2, self("ConvTranspose", x, weight, strides=[2, 2]))
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        attrs: dict[str, Any] = {"mode": mode, **(nearest if mode == "nearest" else {})}
        return self.having(n, self("Resize", x, "", [1.0, 1.0, 2.0, 2.0], **attrs))


def _cross_stage(w: Convolutions, x: str, outputs: int, blocks: int = 1, adds: bool = False) -> str:
    """YOLOv8's C2f."""
    half = outputs // 2
    halves = w.several(2, "Split", w.conv(x, outputs), [half, half], axis=1)
    parts = [w.having(half, y) for y in halves]
    for _ in range(blocks):
        y = w.conv(w.conv(parts[-1], half, 3), half, 3)
        parts.append(w.having(half, w("Add", parts[-1], y)) if adds else y)
    return w.conv(w.joined(*parts), outputs)


def detector(width: int, resolution: int) -> Any:
    """As YOLOv8 is, whose smallest has a width of 16, but for the decoding of its boxes."""
    w = Convolutions("silu")
    levels = [w.conv("input", width, 3, 2)]
    for stage, blocks in enumerate((1, 2, 2, 1), 1):
        x = w.conv(levels[-1], width << stage, 3, 2)
        levels.append(_cross_stage(w, x, width << stage, blocks, True))
    pyramid = [w.conv(levels[4], 8 * width)]
    for _ in range(3):
        pyramid.append(w.pooled(pyramid[-1], **square(5, 1)))
    coarse = w.conv(w.joined(*pyramid), 16 * width)
    middle = _cross_stage(w, w.joined(w.doubled(coarse, "nearest"), levels[3]), 8 * width)
    heads = [_cross_stage(w, w.joined(w.doubled(middle, "nearest"), levels[2]), 4 * width)]
    for level in middle, coarse:
        x = w.conv(heads[-1], w.channels[heads[-1]], 3, 2)
        heads.append(_cross_stage(w, w.joined(x, level), w.channels[level]))
    anchors = []
    for x in heads:
        boxes, scores = (w.linear(w.conv(w.conv(x, n, 3), n, 3), n) for n in (64, CLASSES))
        y = w("Concat", boxes, w("Sigmoid", scores), axis=1)
        anchors.append(w("Reshape", y, [0, 64 + CLASSES, -1]))
    w("Concat", *anchors, axis=2, output="output")
    return _model(w, resolution, 64 + CLASSES, "anchors")


def segmenter(width: int, upsampling: str, resolution: int) -> Any:
    """A U-Net of four levels."""
    w, x, skips = Convolutions("relu"), "input", []
    for level in range(4):
        x = w.pooled(x, kernel_shape=[2, 2], strides=[2, 2]) if level else x
        skips.append(x := w.conv(w.conv(x, width << level, 3), width << level, 3))
    for skip in skips[-2::-1]:
        x = w.joined(skip, w.doubled(x, upsampling))
        x = w.conv(w.conv(x, w.channels[skip], 3), w.channels[skip], 3)
    w("Identity", w.linear(x, 21), output="output")
    return _model(w, resolution, 21, resolution, resolution)


def vision_transformer(storage: str, resolution: int) -> Any:
    """It classifies by the mean of its tokens. Every storage holds the same numbers."""
    w, s = Layers(VIT, storage), VIT
    weight = w.seeded(s.width, 3, PATCH, PATCH, spread=1 / PATCH)
    x = w("Reshape", w("Conv", "input", weight, strides=[PATCH, PATCH]), [0, s.width, -1])
    x = w("Add", w("Transpose", x, perm=[0, 2, 1]), w.seeded((resolution // PATCH) ** 2, s.width))
    for _ in range(s.layers):
        y = w.layer_norm(x)
        q, k, v = (w.heads(y, s.heads, True) for _ in range(3))
        x = w("Add", x, w.attention(q, k, v, "", True))
        x = w("Add", x, w.feed_forward(w.layer_norm(x)))
    x = w.layer_norm(w("ReduceMean", x, axes=[1], keepdims=0))
    w("Identity", w.dense(x, s.width, 1000, True), output="output")
    return _model(w, resolution, 1000)


def _model(w: Writer, resolution: int, *result: int | str) -> Any:
    image = Port("input", ("batch", 3, resolution, resolution), FLOAT32)
    return w.model([image], [Port("output", ("batch", *result), FLOAT32)])
