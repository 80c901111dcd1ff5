"""The kernels of 8-bit layers by Winograd's algorithm."""

from functools import partial

from ukern.core.kernels import Kernel
from ukern.steps.convolutions.qwinograd import side_of

from ..draws import Draw
from ..operators.convolutions.cases import Layer, timed
from ..operators.convolutions.draws import convolution, input_sides, winograd_window
from ..trial import Case, Trial


def draw(d: Draw, kernel: Kernel) -> Trial:
    window, side = winograd_window(d), side_of(kernel)
    height, width = d.around(side, 4, 1), d.around(side, 4, 1)
    if not d.integer(0, 3):
        window = window._replace(dilation=(2, 2), padding=d.choice(((2, 2, 2, 2), (0, 2, 2, 0))))
        height, width = height + 3, width + 3
    channels = d.around(kernel.columns, 2, least=kernel.columns)  # any weights' sums then fit
    outputs = d.choice((d.around(kernel.columns, 2, 1), d.integer(120, 140)))
    image = d.integer(1, 2), *input_sides(d, window, height, width), channels
    return convolution(d, image, outputs, 1, window, "u8", plain=True)


def cases(kernel: Kernel) -> list[Case]:
    layer = Layer(64, 64, 28, 3)
    return [Case(layer.name, partial(timed, layer, "NHWC", "u8"))]
