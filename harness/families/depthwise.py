"""The depthwise kernels."""

from functools import partial

from ukern.core.kernels import Kernel
from ukern.steps.window import Window

from ..draws import Draw
from ..operators.convolutions.cases import Layer, timed
from ..operators.convolutions.draws import any_window, convolution, input_sides
from ..trial import Case, Trial


def unrolled_filter(kernel: Kernel) -> tuple[int, int]:
    """The size and the stride that an unrolled variant is for."""
    size, stride = kernel.strategy.partition("x")[2].split("s")
    return int(size), int(stride)


def draw(d: Draw, kernel: Kernel) -> Trial:
    unrolled = kernel.strategy != "any"
    window = any_window(d)
    if unrolled:
        size, stride = unrolled_filter(kernel)
        top, left, bottom, right = (d.choice((size // 2, d.integer(0, size - 1))) for _ in range(4))
        strides = d.choice((stride, 3)), stride
        window = Window((size, size), strides, padding=(top, left, bottom, right))
    width = d.around(kernel.rows, 2, least=kernel.rows if unrolled else 1)
    channels = d.around(kernel.columns, 2, least=max(kernel.columns * unrolled, 2))
    image = d.integer(1, 2), *input_sides(d, window, d.integer(1, 6), width), channels
    type = "float" if kernel.type == "f32" else "u8"
    return convolution(d, image, channels, channels, window, type, plain=unrolled)


def cases(kernel: Kernel) -> list[Case]:
    size, stride = (3, 1) if kernel.strategy == "any" else unrolled_filter(kernel)
    layer = Layer(64, 64, 28 * stride, size, stride, 64)
    return [Case(layer.name, partial(timed, layer, "NHWC", kernel.type))]
