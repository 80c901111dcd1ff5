"""The table of convolution algorithms, and the layers that it makes. Each algorithm is one file."""

from dataclasses import replace

import numpy as np

from ...core.arrays import UINT8, Allocate, aligned_empty
from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.views import DType, View
from ..epilogue import LINEAR, Activation, Epilogue, Requantisation
from ..filters import Filter, Packing, Weights
from ..layers import Image, Layer
from ..requantising import totals
from ..window import Window
from . import (
    bordered,
    depthwise,
    dilated,
    gemm,
    grouped,
    joined,
    planar,
    qwinograd,
    transposed,
    winograd,
)

# The first that applies packs the weights.
TABLE = {
    row.algorithm.name: row
    for row in (
        winograd.WINOGRAD,
        qwinograd.QWINOGRAD,
        grouped.GROUPED,
        joined.JOINED,
        depthwise.DEPTHWISE,
        planar.PLANAR,
        gemm.PLANES_GEMM,
        gemm.IMPLICIT_GEMM,
        bordered.BORDERED,
    )
}


def pack_filter(
    w: Weights, chooser: Chooser | None = None, allocate: Allocate = aligned_empty
) -> Filter:
    chooser = chooser or Chooser()
    if w.window.transposed:
        phases = tuple(pack_filter(phase, chooser, allocate) for phase in transposed.split(w))
        return replace(
            phases[0], algorithms=(), packing=Packing(np.empty(0)), shape=w.values.shape,
            window=w.window, totals=None, phases=phases,
        )  # fmt: skip
    rows = [row for row in TABLE.values() if row.applies(chooser.target, w)]
    names = tuple(
        row.algorithm.name
        for row in rows
        if row is rows[0] or (row.takes_over and row.pack is rows[0].pack)
    )
    w = w if rows[0].pack is gemm.IMPLICIT_GEMM.pack else w.widened()
    bias = np.zeros(len(w.values), w.format.accumulator)
    if w.bias is not None:
        bias[...] = w.bias
    return Filter(
        names, rows[0].pack(w, chooser, allocate), w.values.shape, w.dtype, w.groups,
        w.window, w.planar, w.method, bias, w.quants, w.quants and totals(*w.signed(), bias),
        chooser.decisions,
    )  # fmt: skip


def unpack_filter(f: Filter) -> Weights:
    if f.phases:
        values = transposed.joined([unpack_filter(p).values for p in f.phases], f.shape, f.window)
    else:
        values = TABLE[f.algorithms[0]].unpack(f)
        dtype = values.dtype if values.itemsize == 2 else f.dtype
        values = np.ascontiguousarray(values + 128 if f.dtype == UINT8 else values, dtype)
    return Weights(
        values.reshape(f.shape), f.bias, f.groups, f.quants, f.window, f.planar, f.method
    )


def _epilogue(b: Builder, f: Filter, is_product: bool, activation: Activation) -> Epilogue:
    if not f.quants:
        return Epilogue(b.shared(f.bias), None, activation)
    bias, scales, start, narrow = f.requantising(b.target)
    # A product's sums start from what makes up for the zero point; where narrow, with the bias.
    addend = b.shared(start if is_product and narrow else bias)
    exact = b.shared(start) if is_product and not narrow else None
    requantisation = Requantisation(f.quants.out, b.shared(scales), exact, True, narrow)
    return Epilogue(addend, None, activation, requantisation)


def convolution(
    b: Builder, f: Filter, window: Window, input: Image, dtype: DType,
    activation: Activation = LINEAR, label: str = "",
) -> Layer:  # fmt: skip
    """The layer whose output has this type. `window` may differ from the filter's in its padding."""
    row, layout = TABLE[f.algorithms[0]], f.packing.layout
    weights = b.shared(f.packing.data)
    layer = Layer(
        row.algorithm, input, (*window.output(*input[:2]), f.shape[0]), dtype, window, label, f,
        layout.operand(weights).view.mT if layout else weights,
        b.shared(f.totals.zeros) if f.totals and not layout else None,
        _epilogue(b, f, row.algorithm.is_product, activation),
    )  # fmt: skip
    layer = row.for_image(b, layer)
    if dilated.pays(b.target, layer):
        return layer._replace(algorithm=dilated.ALGORITHM)
    return layer._replace(skips_padding=True) if gemm.is_mostly_padding(b.target, layer) else layer


def alone(b: Builder, layer: Layer, x: View, y: View) -> Layer | None:
    """The layer on an algorithm that takes it over when it runs by itself between these views."""
    for name in layer.filter.algorithms[1:] if layer.filter else ():
        row = TABLE[name]
        if row.takes_over and row.takes_over(b, layer, x, y):
            return layer._replace(algorithm=row.algorithm)
    return None
