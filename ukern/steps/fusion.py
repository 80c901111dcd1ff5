"""Moves elementwise layers into the layer before them, wherever its kernels can do their work."""

from collections.abc import Iterable

from ..core.arrays import FLOAT32
from .elementwise import Map
from .epilogue import ACTIVATIONS, LINEAR, Activation
from .layers import Layer

BYTES = bytes(range(256))
CLAMPING = ("arithmetic", "qadd")  # the elementwise families that end in a clamp of their own


def _activation(operation: Map) -> Activation | None:
    if operation.family == "activation" and operation.strategy in ACTIVATIONS:
        return Activation(operation.strategy, **operation.params)
    if operation.family != "lookup":
        return None
    table = operation.params["table"]
    low, high = table[0], table[-1]
    clamps = table == table[:1] * low + BYTES[low : high + 1] + table[-1:] * (255 - high)
    return Activation("clamp", low, high) if clamps and low <= high else None


def _clamped(layer: Layer, activation: Activation | None) -> Layer | None:
    operation = layer.operation
    if not (operation and operation.family in CLAMPING and activation and activation.clamp):
        return None
    low, high = activation.clamp
    bounds = {end: min(max(operation.params[end], low), high) for end in ("low", "high")}
    return layer._replace(operation=operation._replace(params=operation.params | bounds))


def _absorbed(layer: Layer, step: Layer) -> Layer | None:
    operation, other, e = step.operation, step.other, layer.epilogue
    assert operation
    activation = _activation(operation)
    if not layer.filter and not layer.is_product:
        return _clamped(layer, activation)
    if e.table:
        return None
    if activation and e.activation == LINEAR:
        return layer._replace(epilogue=e._replace(activation=activation))
    if operation.family == "lookup":
        return layer._replace(epilogue=e._replace(table=operation))
    plain = layer.is_product and layer.dtype == FLOAT32 and e.activation == LINEAR
    adds = operation[:3] == ("arithmetic", "f32", "add") and other and other.strides[-1] == 4
    if plain and adds and not (e.residual or e.requantisation.scales):
        clamp = Activation("clamp", **operation.params)
        own = LINEAR if clamp[1:] == LINEAR[1:] else clamp
        return layer._replace(epilogue=e._replace(residual=other, activation=own))
    return None


def fused(layers: Iterable[Layer]) -> list[Layer]:
    """Fewer layers with the same result. Each must take the output of the one before."""
    kept: list[Layer] = []
    for layer in layers:
        if kept and layer.is_elementwise and (both := _absorbed(kept[-1], layer)):
            kept[-1] = both
        else:
            kept.append(layer)
    return kept
