"""The transforms of Winograd's algorithm, which run as parts of a convolution."""

from functools import partial

from ukern.core.kernels import Kernel
from ukern.core.methods import Method

from ..draws import Draw
from ..operators.convolutions.cases import Layer, timed
from ..operators.convolutions.draws import convolution, input_sides, winograd_window
from ..trial import Case, Trial


def draw(d: Draw, kernel: Kernel) -> Trial:
    window = winograd_window(d)._replace(dilation=d.choice(((1, 1), (1, 1), (2, 2), (3, 1))))
    sides = input_sides(d, window, d.around(kernel.rows, 3, 1), d.around(kernel.columns, 3, 1))
    groups, lanes = d.choice((1, 1, 2, 3)), max(kernel.vector_bytes // 4, 2)
    channels, outputs = (d.choice((d.around(lanes, 3, 1), d.integer(120, 140))) for _ in "io")
    image = d.integer(1, 2), *sides, groups * channels
    method = Method("winograd")
    return convolution(
        d, image, groups * outputs, groups, window, "float", method=method, rough=True
    )


def cases(kernel: Kernel) -> list[Case]:
    layer = Layer(256, 256, 8, 3) if kernel.strategy == "filter" else Layer(32, 32, 28, 3)
    return [Case(f"{layer.name}/{kernel.strategy}{kernel.rows}", partial(timed, layer, "NHWC"))]
