"""The depthwise kernels for images in planes."""

from functools import partial

from ukern.core.kernels import Kernel
from ukern.steps.convolutions.planar import lanes
from ukern.steps.window import Window

from ..draws import Draw
from ..operators.convolutions.cases import Layer, timed
from ..operators.convolutions.draws import convolution, input_sides
from ..trial import Case, Trial
from .depthwise import unrolled_filter


def draw(d: Draw, kernel: Kernel) -> Trial:
    size, stride = unrolled_filter(kernel)
    dilations = (1, 1, 2, 3) if stride == 1 else (1,)
    down = d.choice(dilations)
    across = d.choice(dilations) if kernel.columns == lanes(kernel) else 1
    top, bottom = (down * d.choice((size // 2, d.integer(0, size - 1))) for _ in range(2))
    left, right = (d.choice((size // 2 * across, d.integer(0, 20))) for _ in range(2))
    window = Window((size, size), (stride, stride), (down, across), (top, left, bottom, right))
    least = kernel.rows * down
    result = d.around(least, 2, least), d.around(kernel.columns, 2, least=2)
    height, width = input_sides(d, window, *result)
    channels = d.integer(2, 5)
    image = d.integer(1, 2), max(height, down), max(width, 2), channels
    outputs = channels * d.choice((1, 1, 2, 3))
    return convolution(d, image, outputs, channels, window, "float", planes=True)


def cases(kernel: Kernel) -> list[Case]:
    size, stride = unrolled_filter(kernel)
    layer = Layer(48, 48, 28 * stride, size, stride, 48)
    return [Case(layer.name, partial(timed, layer, "NCHW"))]
