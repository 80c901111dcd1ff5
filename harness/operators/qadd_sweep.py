"""Quantised adds as users bring them: short rows, broadcasts and awkward scales."""

import numpy as np

from ukern import Quant
from ukern.core.views import Shape

from ..draws import Draw
from ..families.qadd import draw_quant, trial
from ..memory import random_array
from ..trial import Case, Trial

FEWEST_BITS, MOST_BITS = 8, 25  # of the number of elements


def _scales(d: Draw) -> list[float]:
    """Mostly as calibration gives them; sometimes orders of magnitude apart."""
    octaves = d.choice((1, 1, 3, 12))
    a, b = 0.03 * 2 ** d.rng.uniform(-octaves, octaves, 2)
    return [a, b, (a + b) * 2 ** d.rng.uniform(-octaves, 0)]


def _shapes(d: Draw) -> tuple[Shape, Shape]:
    """Images, channels last or first, and the shape of what is added to them."""
    channels = d.choice((d.integer(1, 8), d.integer(9, 100), 16 * d.integer(1, 64)))
    batch = d.choice((1, 1, 2, 8))
    pixels = max(2, round(2 ** d.rng.uniform(FEWEST_BITS, MOST_BITS) / channels / batch))
    whole = batch, pixels, channels
    repeated = (1, 1, channels), (batch, 1, channels), (1, pixels, 1), (1, 1, 1)
    other = d.choice((whole, whole, whole, *repeated))
    order = d.choice(((0, 1, 2), (0, 2, 1)))
    return tuple(whole[axis] for axis in order), tuple(other[axis] for axis in order)


def sweep(d: Draw) -> Case:
    dtype, scales = d.choice(("uint8", "uint8", "int8")), _scales(d)
    quants: tuple[Quant, ...] = tuple(draw_quant(d, scale, dtype) for scale in scales)
    shapes = _shapes(d)[:: d.choice((1, 1, -1))]

    def build() -> Trial:
        a, b = (random_array(shape, dtype, seed) for seed, shape in enumerate(shapes))
        return trial(a, b, quants, None, random_array(np.broadcast_shapes(*shapes), dtype))

    operands = "+".join("x".join(map(str, shape)) for shape in shapes)
    ratios = f"ratios_{scales[0] / scales[2]:.2g}_{scales[1] / scales[2]:.2g}"
    return Case(f"qadd/{dtype}/{operands}/{ratios}", build, "qadd")
