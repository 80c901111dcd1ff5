"""Plans a Pad that no convolution has absorbed, as copies between slices."""

import numpy as np

from ..core.builder import Builder
from ..core.views import View
from ..steps.relayout import relayout
from .graph import Node


def _mirrored(view: View, axis: int) -> View:
    strides = tuple([-s if a == axis else s for a, s in enumerate(view.strides)])
    return view.as_strided(view.shape, strides, (view.shape[axis] - 1) * view.strides[axis])


def pad(b: Builder, node: Node, source: View, target: View) -> None:
    mode, widths = node.attrs["mode"], node.attrs["widths"]
    value = b.constant(np.array([node.attrs["value"]]).astype(target.dtype)).as_strided((), ())
    # Each view is the next with the borders of one more axis taken off.
    frames = [target]
    for axis, (before, after) in enumerate(widths):
        source = source.sliced(axis, max(-before, 0), source.shape[axis] + min(after, 0))
        frames.append(frames[-1].sliced(axis, max(before, 0), max(before, 0) + source.shape[axis]))
    relayout(b, source, frames.pop())
    for axis, frame in reversed(list(enumerate(frames))):
        count = source.shape[axis]
        for side, width in zip((frame, _mirrored(frame, axis)), widths[axis], strict=True):
            if width <= 0:
                continue
            border = side.sliced(axis, 0, width)
            origin = {
                "constant": value,
                "edge": side.sliced(axis, width, width + 1),
                "reflect": _mirrored(side.sliced(axis, width + 1, 2 * width + 1), axis),
                "wrap": side.sliced(axis, count, count + width),
            }[mode]
            relayout(b, origin.broadcast(border.shape), border)
