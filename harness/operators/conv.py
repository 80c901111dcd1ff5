"""Conv2d, which stands on the product and depthwise kernels."""

from ..draws import Draw
from ..trial import Trial
from .convolutions import cases
from .convolutions.draws import any_window, convolution, input_sides
from .products.draws import RESULTS


def draw_call(d: Draw) -> Trial:
    window = any_window(d)
    groups, channels, outputs = d.choice((
        (1, d.integer(1, 40), d.integer(1, 150)),
        (1, d.choice((3, 1)), 8 * d.integer(1, 5)),
        (d.integer(2, 90), 1, 1),
        (d.integer(2, 60), 1, d.integer(2, 3)),
        (d.integer(2, 4), d.integer(2, 9), d.integer(1, 20)),
        (d.integer(5, 40), d.integer(2, 4), d.choice((2, 4, 6, 16))),
    ))  # fmt: skip
    height, width = d.choice(((6, 20), (6, 20), (2, 2), (60, 40), (2, 2500)))
    sides = input_sides(d, window, d.integer(1, height), d.integer(1, width))
    image = d.choice((1, 1, 2, 0)), *sides, groups * channels
    type = d.choice(("float", "float", "u8", d.choice(RESULTS)))
    return convolution(d, image, groups * outputs, groups, window, type)


standard, sweep = cases.standard, cases.swept
