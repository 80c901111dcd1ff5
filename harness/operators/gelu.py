"""GELU by itself, as a model of one node. In a real model it mostly joins the product before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ukern.core.arrays import FLOAT32, Array
from ukern.core.target import host
from ukern.networks.graph import Graph
from ukern.networks.model import build
from ukern.networks.nodes import Node
from ukern.networks.operators.unary import Unary
from ukern.networks.tensors import Port

from ..memory import aligned, random_array
from ..trial import Case, Trial
from .activations import activated
from .network import NetworkTrial

# By the value of `approximate`, in ONNX and PyTorch: the node's function, and the reference's.
FORMS = {"none": ("GeluErf", "gelu"), "tanh": ("GeluTanh", "gelu_tanh")}
PERIOD = 10_007  # of the values, to keep the reference quick


@dataclass(frozen=True, kw_only=True)
class GeluTrial(NetworkTrial):
    approximate: str


def _timed(approximate: str, count: int) -> Trial:
    function, formula = FORMS[approximate]
    values, op = random_array((PERIOD,), FLOAT32) * 4, Unary(function)
    ports = [(Port(name, (count,), FLOAT32),) for name in "xy"]
    node = Node(op, ("x",), ("y",), (FLOAT32,), "gelu")

    def reference() -> tuple[Array, Array]:
        y, tolerance = activated(formula, values.astype(float), np.zeros(PERIOD))
        return np.resize(y, count), np.resize(tolerance, count)

    def onnx() -> Any:
        from .networks.writing import Writer

        w = Writer(20)
        w("Gelu", "x", approximate=approximate, output="y")
        return w.model(*ports)

    model, x = build(Graph(ports[0], ports[1], ("y",), (node,), {})), np.resize(values, count)
    work = op.kernel().work(host(), count, 2 * x.nbytes)
    return GeluTrial(
        model, (aligned(x),), {}, reference, count, work,
        new_result=True, onnx=onnx, approximate=approximate,
    )  # fmt: skip


def standard() -> Iterator[Case]:
    for (approximate, (_, name)), digits in product(FORMS.items(), range(3, 8)):
        make = partial(_timed, approximate, 10**digits)
        yield Case(f"{name}/{10**digits}", make, "gelu", routine=False)
