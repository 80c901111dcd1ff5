"""Turns layers into steps, with the copies that their layouts call for. It serves tiles and whole images."""

from collections.abc import Sequence

from ...core.builder import Builder
from ...core.views import View
from ..layers import Layer, buffer_for
from ..phases import INPUT, MULTIPLICATION, OUTPUT
from ..relayout import relayout


def lower(b: Builder, layers: Sequence[Layer], source: View, target: View) -> None:
    x, own, label = source, False, b.label

    def replace(new: View, owned: bool = True) -> None:
        nonlocal x, own
        if own:
            b.release(x)
        x, own = new, owned

    for i, layer in enumerate(layers):
        algorithm = layer.algorithm
        reader = next((later for later in layers[i + 1 :] if not later.is_elementwise), None)
        if algorithm.copy_input and not algorithm.reads_in_place(b.target, layer, x):
            b.label = layer.label or INPUT
            layer, copy = algorithm.copy_input(b, layer, x)
            replace(copy)
        if layer.is_elementwise and (own or x is target):
            y = x
        elif not reader and algorithm.writes_in_place(target):
            y = target
        else:
            y = buffer_for(b, (source.shape[0], *layer.shape), layer.dtype, reader)
        b.label = layer.label or MULTIPLICATION
        algorithm.lower(b, layer, x, y)
        if y is not x:
            replace(y, y is not target)
    if x is not target:
        b.label = layers[-1].label or OUTPUT
        relayout(b, x, target)
        replace(target, False)
    b.label = label
