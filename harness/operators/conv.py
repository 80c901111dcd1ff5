"""Conv2d, which stands on the product and depthwise kernels."""

from ..draws import Draw
from ..trial import Trial
from .convolutions import cases
from .convolutions.draws import (
    any_method,
    any_window,
    convolution,
    input_sides,
    wide_window,
    winograd_window,
)
from .products.draws import RESULTS


def _any(d: Draw) -> Trial:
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
    return convolution(d, image, groups * outputs, groups, window, type, method=any_method(d))


def draw_winograd(d: Draw) -> Trial:
    """3×3 layers at stride 1: small ones, for which it is asked, and those that the planner gives it."""
    window, large = winograd_window(d), d.integer(0, 2) == 2
    groups = 1 if large else d.choice((1, 1, 1, 2, 3))
    if not large and d.integer(0, 3) == 3:
        window = window._replace(dilation=(d.integer(1, 4), d.integer(1, 4)))
    channels, outputs = (
        d.integer(48, 100) if large else d.integer(1, 70 // groups) for _ in range(2)
    )
    sizes = ((14, 14), (28, 28)) if large else d.choice((((1, 1), (13, 13)), ((1, 20), (7, 90))))
    sides = input_sides(d, window, *map(d.integer, *sizes))
    image = 1 if large else d.choice((1, 1, 2, 3)), *sides, groups * channels
    method = any_method(d, ("auto",) if large else ("winograd",))
    return convolution(
        d, image, groups * outputs, groups, window, "float", method=method, rough=True
    )


def _narrow_groups(d: Draw) -> Trial:
    window, groups = d.choice((winograd_window, any_window))(d), d.integer(2, 33)
    channels = d.choice((4, 8, 2, 16, d.integer(2, 24)))
    outputs = groups * d.choice((channels, channels, 2 * channels, d.integer(1, 9)))
    sides = input_sides(d, window, d.integer(1, 9), d.integer(1, 30))
    image = d.choice((1, 1, 2)), *sides, groups * channels
    type = d.choice(("float", "float", "float", "u8"))
    return convolution(d, image, outputs, groups, window, type, method=any_method(d), rough=True)


def _wide_dilation(d: Draw) -> Trial:
    window, groups = wide_window(d), d.choice((1, 1, 1, 2, 24))
    channels, outputs = (1, 1) if groups > 2 else (d.integer(1, 70), d.integer(1, 40))
    sides = input_sides(d, window, d.integer(1, 34), d.integer(1, 34))
    image = d.choice((1, 1, 2)), *sides, groups * channels
    type, method = d.choice(("float", "float", "float", "u8")), any_method(d)
    return convolution(d, image, groups * outputs, groups, window, type, method=method, rough=True)


def draw_call(d: Draw) -> Trial:
    kinds = _any, _any, _any, _any, draw_winograd, draw_winograd, _narrow_groups, _wide_dilation
    return d.choice(kinds)(d)


standard, sweep = cases.standard, cases.swept
