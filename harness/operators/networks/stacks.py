"""Draws short float networks around 3×3 layers, wide and large enough for Winograd inside chains."""

from ukern.core.arrays import FLOAT32, Array
from ukern.networks.tensors import Port

from ...draws import Draw
from .description import Description
from .sketch import Sketch, Tensor, square

ACTIVATIONS = "relu", "", "silu", "relu6", "hard_swish"


def _block(d: Draw, s: Sketch, x: Tensor) -> Tensor:
    kind = d.choice(("dense", "residual", "residual", "bottleneck", "depthwise", "groups", "pool"))
    activation, channels = d.choice(ACTIVATIONS), d.choice((48, 64, d.integer(8, 72)))
    if kind == "dense":
        return s.conv(x, channels, 3, 1, activation)
    if kind == "depthwise":
        return s.depthwise(x, 3, 1, activation)
    if kind == "pool":
        return s.operator("MaxPool", x, **square(3, 2))
    if kind == "groups":
        groups = d.integer(2, 12)
        return s.conv(s.conv(x, 4 * groups, 1, 1), 4 * groups, 3, 1, activation, groups)
    y = s.conv(x, channels, 1, 1, activation) if kind == "bottleneck" else x
    y = s.conv(y, channels, 3, 1, activation)
    y = s.conv(y, x.channels, 1 if kind == "bottleneck" else 3, 1)
    return s.operator("Add", y, x, activation=activation)


def draw_stack(d: Draw) -> tuple[Description, Array]:
    """A network whose output is an image, so that no mean hides a wrong pixel; and its input."""
    s = Sketch(int8=False, sample_size=8)
    x = s.conv(s.input, d.choice((48, 64, d.integer(8, 72))), d.choice((3, 1)), 1, "relu")
    for _ in range(d.integer(1, 3)):
        x = _block(d, s, x)
    shape = d.choice((1, 1, 2)), 3, d.integer(2, 30), d.integer(2, 30)
    model = s.description(x, 0)._replace(inputs=[Port("input", shape, FLOAT32)])
    return model, d.array(shape, FLOAT32)
