"""What convolutions and pools share: a window that slides over an NCHW image."""

from typing import Any

import numpy as np

from ...core.views import DType
from ...steps.window import Window
from ..bounds import MAX_WINDOW
from ..nodes import Known, Node, Operator
from ..scope import Operation, Scope
from ..tensors import Name
from .views import Squeeze, Unsqueeze


def read_window(o: Operation, kernel: tuple[int, ...], **options: bool) -> Window:
    """A one-dimensional window becomes one of height 1."""
    rank = len(kernel)
    if rank not in (1, 2):
        raise ValueError(f"a window of {rank} dimensions (kernel_shape) is not supported")
    o.attrs.setdefault("kernel_shape", kernel)

    def sizes(attribute: str, least: int, count: int = rank) -> Any:
        values = tuple(o.attrs.pop(attribute, [least] * count))
        fits = all(type(v) is int and least <= v <= MAX_WINDOW for v in values)
        if len(values) != count or not fits:
            wanted = f"{count} numbers from {least} to {MAX_WINDOW}"
            raise ValueError(f"{attribute}={list(values[:8])} must be {wanted}")
        return values if rank == 2 else tuple(x for v in values for x in (least, v))

    size, padding = sizes("kernel_shape", 1), sizes("pads", 0, 2 * rank)
    if size[-rank:] != kernel:
        raise ValueError(f"kernel_shape={list(size[-rank:])} differs from its weight's {kernel}")
    auto_pad = o.expect("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
    if auto_pad not in ("NOTSET", "") and any(padding):
        raise ValueError(f"auto_pad={auto_pad} cannot go with pads")
    if auto_pad == "VALID" and options.get("ceil"):
        # The specification's formula and its shape inference give different sizes.
        raise ValueError("auto_pad=VALID with ceil_mode=1 is not supported")
    same = auto_pad if auto_pad.startswith("SAME") else ""
    stride, dilation = sizes("strides", 1), sizes("dilations", 1)
    return Window(size, stride, dilation, padding, same=same, **options)  # type: ignore[arg-type]


def add_windowed(
    s: Scope,
    o: Operation,
    op: Operator,
    x: Name,
    rank: int,
    *more: Name,
    result: DType | None = None,
) -> Name:
    """The result has the type of the input, unless one is given."""
    dtype = s.dtype(o.inputs[0])
    result = dtype if result is None else result
    if rank == 2:
        return s.add(o, op, x, *more, dtype=result)
    height = s.new_constant([2], np.int64)
    image = s.add(o, op, s.add(o, Unsqueeze(), x, height, dtype=dtype), *more, dtype=result)
    return s.add(o, Squeeze(), image, height, dtype=result)


def settled(window: Window, node: Node, known: Known) -> Window:
    """With its padding worked out for the node's input, which it must fit."""
    if len(shape := known.shapes[node.inputs[0]]) != 4:
        raise ValueError("its window does not have the rank of the image")
    _, channels, height, width = shape
    window = window.settled(height, width)
    padded = window.padded(height, width)
    if any([n < 1 for n in (*window.output(height, width), height, width)]):
        raise ValueError(
            f"its window of {window.reach(0)}×{window.reach(1)} does not fit "
            f"the {height}×{width} image, padded to {padded[0]}×{padded[1]}"
        )
    known.budget.check(f"the padded input of {node.label!r}", (channels, *padded))
    return window
