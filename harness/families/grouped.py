"""The kernels of convolutions in narrow groups."""

from functools import partial

from ukern.core.kernels import Kernel
from ukern.core.target import host
from ukern.steps.convolutions.grouped import (
    WIDEST_GROUP,
    WIDEST_GROUP_OF_ANY_FILTER,
    fills_half,
    shuffled_lanes,
)
from ukern.steps.window import Window

from ..draws import Draw
from ..operators.convolutions.cases import Layer, timed
from ..operators.convolutions.draws import any_window, convolution, input_sides
from ..trial import Case, Trial


def _step(kernel: Kernel) -> int:
    """The stride that a variant is unrolled for, or 0."""
    return 0 if kernel.strategy.endswith("any") else int(kernel.strategy[-1])


def draw(d: Draw, kernel: Kernel) -> Trial:
    window, step = any_window(d), _step(kernel)
    (height, _), (down, _), (apart, _), (top, _, bottom, _), *_ = window
    if step:
        padding = top, d.choice((1, 1, 0)), bottom, d.choice((1, 1, 0))
        window = Window((height, 3), (down, step), (apart, 1), padding)
    elif window.kernel == (1, 1):  # in planes, that is a plain product
        window = window._replace(kernel=(2, 1))
    widest = WIDEST_GROUP if step else WIDEST_GROUP_OF_ANY_FILTER
    if kernel.strategy.startswith("shuffle"):
        served = [n for n in (4, 2, 8) if n <= widest or fills_half(host(), n, n)]
        sizes = [n for n in served if n <= shuffled_lanes(kernel)]
        depth = each = d.choice(sizes)
        groups = max(2, kernel.columns // each) + d.choice((0, 1, d.integer(2, 80 // each)))
    else:
        depth, each = d.integer(2, 9), d.integer(1, widest)
        groups = d.choice((2, 3, d.integer(4, 9)))
    width = d.around(kernel.rows, 2, least=kernel.rows if step else 1)
    image = d.integer(1, 2), *input_sides(d, window, d.integer(1, 6), width), groups * depth
    return convolution(d, image, groups * each, groups, window, "float")


def cases(kernel: Kernel) -> list[Case]:
    stride, each = _step(kernel) or 1, 4 if kernel.strategy.startswith("shuffle") else 8
    layer = Layer(128, 128, 28 * stride, 3, stride, 128 // each)
    return [Case(layer.name, partial(timed, layer, "NHWC"))]
