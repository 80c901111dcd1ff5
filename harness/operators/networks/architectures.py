"""The built-in networks, from the tables of their papers."""

from collections.abc import Callable, Sequence
from functools import partial

from .description import Description
from .sketch import Sketch, Tensor, square

RE, HS, SILU = "relu", "hard_swish", "silu"

# Howard et al. 2017: channels, depthwise separable blocks, and the first block's stride.
V1 = (64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)
# Sandler et al. 2018: expansion, channels, blocks, and the first block's stride.
V2 = (
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
)  # fmt: skip
# Howard et al. 2019: kernel, expanded channels, channels, squeeze-excite, activation, stride.
V3Block = tuple[int, int, int, bool, str, int]
V3_LARGE = (
    (3, 16, 16, False, RE, 1), (3, 64, 24, False, RE, 2), (3, 72, 24, False, RE, 1),
    (5, 72, 40, True, RE, 2), (5, 120, 40, True, RE, 1), (5, 120, 40, True, RE, 1),
    (3, 240, 80, False, HS, 2), (3, 200, 80, False, HS, 1), (3, 184, 80, False, HS, 1),
    (3, 184, 80, False, HS, 1), (3, 480, 112, True, HS, 1), (3, 672, 112, True, HS, 1),
    (5, 672, 160, True, HS, 2), (5, 960, 160, True, HS, 1), (5, 960, 160, True, HS, 1),
)  # fmt: skip
V3_SMALL = (
    (3, 16, 16, True, RE, 2), (3, 72, 24, False, RE, 2), (3, 88, 24, False, RE, 1),
    (5, 96, 40, True, HS, 2), (5, 240, 40, True, HS, 1), (5, 240, 40, True, HS, 1),
    (5, 120, 48, True, HS, 1), (5, 144, 48, True, HS, 1), (5, 288, 96, True, HS, 2),
    (5, 576, 96, True, HS, 1), (5, 576, 96, True, HS, 1),
)  # fmt: skip
# Tan and Le 2019: kernel, expansion, channels, blocks, and the first block's stride.
B0 = (
    (3, 1, 16, 1, 1), (3, 6, 24, 2, 2), (5, 6, 40, 2, 2), (3, 6, 80, 3, 2), (5, 6, 112, 3, 1),
    (5, 6, 192, 4, 2), (3, 6, 320, 1, 1),
)  # fmt: skip


def _rounded(channels: float) -> int:
    """To a multiple of 8, but never down by more than a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 * (nearest < 0.9 * channels)


def _v1(s: Sketch, width: float) -> Tensor:
    x = s.conv(s.input, _rounded(32 * width), 3, 2, "relu6")
    for channels, blocks, first in V1:
        for stride in [first] + [1] * (blocks - 1):
            x = s.depthwise(x, 3, stride, "relu6")
            x = s.conv(x, _rounded(channels * width), 1, 1, "relu6")
    return s.mean(x)


def _inverted_residual(s: Sketch, x: Tensor, block: V3Block) -> Tensor:
    size, expanded, channels, excite, activation, stride = block
    y = x if expanded == x.channels else s.conv(x, expanded, 1, 1, activation)
    y = s.depthwise(y, size, stride, activation)
    if excite:  # EfficientNet's is smooth, and narrower
        narrow, first, gate = (
            (x.channels // 4, SILU, "sigmoid")
            if activation == SILU
            else (_rounded(expanded / 4), RE, "hard_sigmoid")
        )
        squeezed = s.conv(s.mean(y), narrow, 1, 1, first)
        y = s.operator("Mul", y, s.conv(squeezed, expanded, 1, 1, gate))
    y = s.conv(y, channels, 1, 1)
    return s.operator("Add", y, x) if stride == 1 and channels == x.channels else y


def _v2(s: Sketch, width: float) -> Tensor:
    x = s.conv(s.input, _rounded(32 * width), 3, 2, "relu6")
    for expansion, channels, blocks, first in V2:
        for stride in [first] + [1] * (blocks - 1):
            block = 3, expansion * x.channels, _rounded(channels * width), False, "relu6", stride
            x = _inverted_residual(s, x, block)
    return s.mean(s.conv(x, _rounded(1280 * max(width, 1)), 1, 1, "relu6"))


def _v3(table: Sequence[V3Block], features: int, s: Sketch, width: float) -> Tensor:
    x = s.conv(s.input, _rounded(16 * width), 3, 2, HS)
    for size, expanded, channels, excite, activation, stride in table:
        expanded, channels = _rounded(expanded * width), _rounded(channels * width)
        x = _inverted_residual(s, x, (size, expanded, channels, excite, activation, stride))
    return s.conv(s.mean(s.conv(x, 6 * x.channels, 1, 1, HS)), _rounded(features * width), 1, 1, HS)


def _efficientnet(s: Sketch, width: float) -> Tensor:
    x = s.conv(s.input, _rounded(32 * width), 3, 2, SILU)
    for size, expansion, channels, blocks, first in B0:
        for stride in [first] + [1] * (blocks - 1):
            block = size, expansion * x.channels, _rounded(channels * width), True, SILU, stride
            x = _inverted_residual(s, x, block)
    return s.mean(s.conv(x, _rounded(1280 * width), 1, 1, SILU))


def _resnet(counts: Sequence[int], bottleneck: bool, s: Sketch, width: float) -> Tensor:
    """He et al. 2015, with a bottleneck's stride on its 3×3 layer."""
    x = s.conv(s.input, _rounded(64 * width), 7, 2, RE)
    x = s.operator("MaxPool", x, **square(3, 2))
    for stage, count in enumerate(counts):
        channels = _rounded(width * 64 * 2**stage)
        for stride in [2 if stage else 1] + [1] * (count - 1):
            if bottleneck:
                y = s.conv(s.conv(x, channels, 1, 1, RE), channels, 3, stride, RE)
                y = s.conv(y, 4 * channels, 1, 1)
            else:
                y = s.conv(s.conv(x, channels, 3, stride, RE), channels, 3, 1)
            if stride > 1 or x.channels != y.channels:
                x = s.conv(x, y.channels, 1, stride)
            x = s.operator("Add", y, x, activation=RE)
    return s.mean(x)


Architecture = Callable[[Sketch, float], Tensor]  # from a sketch and a width to the features
MOBILENETS: dict[str, Architecture] = {
    "mobilenet_v1": _v1,
    "mobilenet_v2": _v2,
    "mobilenet_v3_large": partial(_v3, V3_LARGE, 1280),
    "mobilenet_v3_small": partial(_v3, V3_SMALL, 1024),
}
ARCHITECTURES: dict[str, Architecture] = MOBILENETS | {
    "resnet18": partial(_resnet, (2, 2, 2, 2), False),
    "resnet50": partial(_resnet, (3, 4, 6, 3), True),
    "efficientnet_b0": _efficientnet,
}


def built_in(name: str, int8: bool = False, width: float = 1, resolution: int = 224) -> Description:
    """A classifier of 1,000 classes with a free batch size."""
    # A small sample's last 5×5 windows lie mostly in the padding. Weights scaled to those would make
    # EfficientNet's values grow a thousandfold on a whole image, and its rounding errors with them.
    s = Sketch(int8, resolution) if name == "efficientnet_b0" else Sketch(int8)
    return s.description(s.classifier(ARCHITECTURES[name](s, width)), resolution)
