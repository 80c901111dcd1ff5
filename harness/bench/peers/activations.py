"""`activation=` as each peer spells it."""

from functools import partial
from typing import Any

import numpy as np

from . import PeerCall

# oneDNN's post-operations, as PyTorch names them: the function, its scalars and its algorithm.
POST_OPS: dict[str | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "relu": ("relu", [], ""),
    "relu6": ("hardtanh", [0, 6], ""),
    "hardswish": ("hardswish", [], ""),
    "silu": ("swish", [], ""),
    "gelu": ("gelu", [], "none"),
}


def then_in_torch(torch: Any, run: PeerCall, name: str | None) -> PeerCall:
    """In place, where it can."""
    if not name:
        return run
    function = partial(getattr(torch.nn.functional, name), inplace=True)
    function = torch.ops.aten.gelu_.default if name == "gelu" else function
    return lambda: function(run())


def in_onnx(name: str, x: str, output: str) -> list[Any]:
    """The nodes that PyTorch exports at opset 17, which the runtimes know to fuse."""
    from onnx import helper, numpy_helper

    nodes: list[Any] = []

    def node(op: str, *inputs: str | float, **attrs: Any) -> str:
        names = [
            v if isinstance(v, str) else node("Constant", value=numpy_helper.from_array(np.array(v, "f4")))
            for v in inputs
        ]  # fmt: skip
        nodes.append(helper.make_node(op, names, [f"{output}_{len(nodes)}"], **attrs))
        return str(nodes[-1].output[0])

    if name == "gelu":
        node("Mul", node("Mul", x, node("Add", node("Erf", node("Div", x, 2**0.5)), 1)), 0.5)
    elif name == "silu":
        node("Mul", x, node("Sigmoid", x))
    elif name == "relu6":
        node("Clip", x, 0, 6)
    else:
        node({"relu": "Relu", "hardswish": "HardSwish"}[name], x)
    nodes[-1].output[0] = output
    return nodes
