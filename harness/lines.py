"""What the trials of the kernels that work on whole lines share."""

from collections.abc import Sequence

import numpy as np

from ukern.core.arrays import Array
from ukern.core.kernels import Kernel
from ukern.core.views import Shape

from .draws import Draw

EPSILON = 2.0**-24


def draw_matrix(d: Draw, kernel: Kernel) -> tuple[Shape, int]:
    """A shape with dense rows, and the axis along which the kernel's lines run."""
    if kernel.strategy.endswith("columns"):
        return (
            d.choice((d.integer(2, 20), d.integer(120, 270))),
            d.around(kernel.columns, least=2),
        ), 0
    count = d.around(kernel.columns) + d.choice((0, 0, 0, 1024, 130 * kernel.columns))
    return (d.integer(1, 9 if count > 1 else 1), count), 1


def draw_layout(d: Draw) -> Shape:
    """For a call of a public operator."""
    outer = [d.integer(0 if d.integer(0, 20) == 20 else 1, 5) for _ in range(d.integer(0, 3))]
    at = d.integer(0, len(outer))
    return *outer[:at], d.around(16, 4, least=0), *outer[at:]


def draw_output(d: Draw, x: Array, dense_axes: int | None) -> Array:
    """Now and then the input itself."""
    return x if d.integer(0, 3) == 3 else d.array(x.shape, np.float32, dense_axes)


def timed_axis(kernel: Kernel) -> tuple[Shape, int]:
    return ((16, 2048), 0) if kernel.strategy.endswith("columns") else ((64, 384), 1)


# Rows and their length, from 10³ to 10⁷ elements: classifiers, attention, and transformers' widths.
STANDARD_SHAPES = (
    (1, 1000), (64, 16), (16, 384), (128, 128), (197, 192), (591, 197), (128, 768), (1, 128256),
    (3136, 96), (8400, 80), (1500, 384), (1500, 1500), (2048, 4096), (98304, 100),
)  # fmt: skip


def swept_lines(d: Draw, usual: Sequence[int]) -> Shape:
    """Lines of a usual length or of any, up to 16 MB of them."""
    length = d.choice(usual) if d.integer(0, 3) else round(2 ** (d.integer(20, 130) / 10))
    return min(round(2 ** (d.integer(0, 130) / 10)), 2**22 // length), length
