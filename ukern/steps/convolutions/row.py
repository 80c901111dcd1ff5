"""A row of the table of convolution algorithms."""

from collections.abc import Callable
from typing import NamedTuple

from ...core.arrays import Allocate, Array
from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.views import View
from ..filters import Filter, Packing, Weights
from ..layers import Algorithm, Layer


class Convolution(NamedTuple):
    algorithm: Algorithm  # its name, `cost` and `lower`
    applies: Callable[[Weights], bool]
    pack: Callable[[Weights, Chooser, Allocate], Packing]
    unpack: Callable[[Filter], Array]  # 8-bit values come back as int8 would hold them
    # One that serves only some layouts shares another's `pack`. It takes a layer that runs alone
    # from that other wherever this says so, given the input and the output.
    takes_over: Callable[[Builder, Layer, View, View], bool] | None = None
