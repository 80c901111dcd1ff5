"""3×3 float layers at stride 1 by Winograd's algorithm, through runtime/drivers/winograd.c.

A tile of m × m results takes (m + 2)² multiplications for each pair of channels, its *points*, where
the direct way takes 9 m². The filter keeps the direct packing, which the guard needs. Its points are
four times as large, so they are kept only if they would stay in a cache; if not, the driver makes them
as it goes, which is faster than reading them from memory.
"""

from functools import partial
from math import prod

import numpy as np

from ...calls import call
from ...core.arrays import FLOAT32, UINT8, Allocate, aligned_empty
from ...core.builder import Builder
from ...core.choices import Chooser, size_class
from ...core.methods import DEFAULT_METHOD
from ...core.sizes import cheapest
from ...core.target import Target
from ...core.views import ceil_div
from ..filters import Packing, Points, Weights
from ..layers import Algorithm, Convolution, Layer
from .gemm import IMPLICIT_GEMM
from .winograd_job import SIDES, compile_points, kept_points, layer_key, lower, tiles_along

FEWEST_CHANNELS = (
    12,
    32,
)  # in the only group, and in each of several; below that, transforms dominate
MOST_CHANNELS = 1024  # of a group's input; over more, the sums' rounding may pass 3e-5
MOST_GAIN = 2.0**20  # between the channels with the largest weights and the smallest
SAFE = 2.0**100  # sums between this and its inverse neither overflow nor underflow in a transform


def has_the_window(w: Weights) -> bool:
    return not w.quants and w.values.shape[2:] == (3, 3) and w.window.stride == (1, 1)


def _applies(_: Target, w: Weights) -> bool:
    if not has_the_window(w) or w.method.algorithm == "direct" or w.values.shape[1] > MOST_CHANNELS:
        return False
    channels = min(w.values.shape[1], len(w.values) // w.groups)
    if w.method.algorithm == "auto" and channels < FEWEST_CHANNELS[w.groups > 1]:
        return False
    values = w.widened().values
    # A weight that is not finite would reach the results whose windows give it only padding.
    return bool(1 / SAFE < max(values.max(), -values.min()) < SAFE)


def _pack(w: Weights, chooser: Chooser, allocate: Allocate) -> Packing:
    plain = w._replace(method=DEFAULT_METHOD)  # it saves more than bfloat16 would
    packing, (outputs, channels, *_) = IMPLICIT_GEMM.pack(plain, chooser, allocate), w.values.shape
    size = packing.data.nbytes * (SIDES[0] + 2) ** 2 // 9
    fits = size <= chooser.target.costs.kept_points_bytes
    kept = None
    key = layer_key(outputs // w.groups, channels)
    if w.may_grow and chooser.pick(key, "keeps_points", int(fits), (0, 1)):
        kept = aligned_empty((size,), UINT8)
        call(compile_points, (chooser.target, packing.layout), (packing.data,), kept, 1)
        kept.flags.writeable = False

    # The guard weighs each input channel by its largest weight. No gain is below 1, so no norm underflows.
    rows = w.values.reshape(w.groups, -1, channels * 9)
    largest = np.maximum(rows.max(1), -rows.min(1)).reshape(-1, 9).max(1).astype(np.float64)
    unit = max(largest.min(), largest.max() / MOST_GAIN)
    gains = np.maximum(largest / unit, 1).astype(FLOAT32)
    least, most = max(1, 1 / unit) / SAFE, min(1, 1 / unit) * SAFE
    return packing._replace(points=Points(kept, gains, float(least), float(most)))


def _cycles(m: int, target: Target, layer: Layer) -> float:
    assert layer.filter
    costs, tiles, (channels, outputs) = (
        target.costs,
        tiles_along(layer, 0, m) * tiles_along(layer, 1, m),
        layer.group,
    )
    lanes = max(1, target.vector_bytes // 4)
    given, made = ceil_div(channels, lanes), ceil_div(outputs, lanes)
    given += 3 * (channels % lanes > 0 and "masks" not in target.isas[-1].capabilities)
    # A product of few rows waits for its weights as long as one of four.
    products = (
        channels
        * made
        * (1.1 * max(tiles, 4) + costs.filter_point_cycles[kept_points(layer, m) is None])
    )
    transforms = tiles * (given + 2 * made + 2) * costs.point_cycles
    return layer.filter.groups * (m + 2) ** 2 * (products + transforms) / prod(layer.shape[:2])


def _for_image(b: Builder, layer: Layer) -> Layer:
    """The choice follows one image's size alone, so a result's bits follow neither threads nor batch."""
    assert layer.filter
    direct = layer._replace(algorithm=IMPLICIT_GEMM.algorithm)
    if 0 in (*layer.input, *layer.shape):
        return direct
    costs = {m: _cycles(m, b.target, layer) for m in SIDES}
    if layer.filter.method.algorithm == "auto":
        # A direct layer shares a chain's tiles, and if it is dilated, skips the taps in the padding.
        taps = layer.window.work((1, *layer.input), 1, 4, 1).multiply_adds / prod(layer.shape[:2])
        share = 0.9 * (taps / 9 if max(layer.window.dilation) > 1 else 1)
        costs[0] = share * direct.algorithm.cost(b.target, direct)
    key = f"{layer_key(*layer.group[::-1])}/{size_class(prod(layer.shape[:2]))}"
    m = b.choose.pick(key, "tile_side", cheapest(costs), list(costs))
    if forced := b.choose.forces("winograd"):
        m = forced.rows
    return layer._replace(algorithm=BY_SIDE[m]) if m else direct


BY_SIDE = {
    m: Algorithm("winograd", partial(_cycles, m), partial(lower, m), is_product=True, tiles=False)
    for m in SIDES
}
WINOGRAD = Convolution(
    BY_SIDE[SIDES[0]], _applies, _pack, IMPLICIT_GEMM.unpack, for_image=_for_image
)
