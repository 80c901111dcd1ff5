"""Max and average pools."""

from math import prod

import numpy as np

from ..core.arrays import FLOAT32
from ..core.builder import Builder
from ..core.choices import size_class
from ..core.views import DType, View, ceil_div
from ..quant import Quant
from .elementwise import Map
from .layers import Image, Layer
from .products.finish import ratios
from .sliding import SLIDING, add_strips
from .window import Window

MOST_AVERAGED = 2**23  # bytes whose sum fits int32


def _lower(b: Builder, layer: Layer, x: View, y: View) -> None:
    assert layer.operation
    (*kind, args), channels = layer.operation, layer.shape[2]
    key = "/".join([*kind, size_class(channels)])
    default = min(b.target.best(*kind), key=lambda k: (ceil_div(channels, k.columns), k.columns))
    add_strips(b, layer, b.choose.kernel(key, default, b.target.usable(*kind)), args, 1, x, y)


POOL = SLIDING._replace(name="pool", lower=_lower)


def pooling(
    kind: str, window: Window, input: Image, dtype: DType,
    quants: tuple[Quant, Quant] | None = None, label: str = "",
) -> Layer:  # fmt: skip
    """`kind` is "max" or "average". `quants` are those of a uint8 average's input and output."""
    args = {}
    if quants and kind == "average":
        given, wanted = quants
        if prod(window.kernel) > MOST_AVERAGED:
            raise ValueError(f"an 8-bit average takes at most {MOST_AVERAGED} pixels at once")
        scale = ratios(given.scales, np.ones(1, FLOAT32), wanted.scale).item()
        args = {"scale": scale, "input_zero": given.zero_point, "zero": wanted.zero_point}
    operation = Map("pool", "f32" if dtype.kind == "f" else "u8", kind, args)
    shape = (*window.output(*input[:2]), input[2])
    return Layer(POOL, input, shape, dtype, window, label, operation=operation)
