"""A link is a stage with its shapes worked out and its operands as views, so that tiles can slice them."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from ...core import cpu
from ...core.arrays import FLOAT32
from ...core.program import Builder
from ...core.views import DType, View, ceil_div
from ..elementwise import Map
from ..layers import Apply, Conv, Sides, Stage, Window
from ..products.factors import Panels

Image = tuple[int, int, int]  # height, width, channels
MOST_BANDED_ROWS = 512


class Operands(NamedTuple):
    """All but `other` have the output's channels along their last axis; but the weights of a
    product are (groups, K, a group's channels)."""

    other: View | None = None  # of an Apply, or a convolution's residual; shaped like the output
    weights: View | None = None
    bias: View | None = None
    start: View | None = None
    ratios: View | None = None
    zeros: View | None = None


class Link(NamedTuple):
    stage: Stage
    window: Window
    input: Image
    shape: Image  # of the output
    dtype: DType
    operands: Operands
    counted: Sides = (0, 0, 0, 0)
    panels: Panels | None = None
    table: Map | None = None  # a convolution's last step
    final: bool = False
    skips_padding: bool = False  # a product leaves out the filter's rows that miss the image

    def taps_inside(self, row: int) -> range:
        """The filter's rows that meet the image, for a row of the output."""
        (size, _), (stride, _), (dilation, _), (top, *_) = self.window
        origin = row * stride - top
        return range(
            max(0, -(origin // dilation)), min(size, ceil_div(self.input[0] - origin, dilation))
        )

    @property
    def is_product(self) -> bool:
        return isinstance(self.stage, Conv) and not self.stage.filter.depthwise

    @property
    def group(self) -> tuple[int, int]:
        """The channels of the input and of the output that depend on each other."""
        if not isinstance(self.stage, Conv):
            return 1, 1
        f = self.stage.filter
        return f.shape[1], f.shape[0] // f.groups

    @property
    def keeps_channels(self) -> bool:
        """Whether each channel of the output needs only the same one of the input."""
        return not self.is_product and self.group == (1, 1)


def _conv_operands(b: Builder, conv: Conv) -> tuple[Operands, Panels | None]:
    f = conv.filter
    weights, panels = b.shared(f.data), None
    if f.layout:
        weights, panels = f.layout.factor(weights).view.mT, f.layout.panels
    if not f.quants:
        return Operands(weights=weights, bias=b.shared(f.bias)), panels
    bias, ratios, start, zeros = map(b.shared, (*f.requantising[:3], f.zeros))
    if f.depthwise:
        return Operands(weights=weights, bias=bias, ratios=ratios, zeros=zeros), panels
    return Operands(None, weights, None if f.requantising.narrow else bias, start, ratios), panels


def _takes_residual(link: Link, stage: Apply) -> bool:
    conv, other = link.stage, stage.other
    if not (isinstance(conv, Conv) and link.is_product and link.dtype == FLOAT32 and other):
        return False
    plain = not (conv.clamp or conv.hard_swish or link.operands.other)
    adds = stage.map[:3] == ("arithmetic", "f32", "add")
    return plain and adds and other.shape[1:] == link.shape and other.strides[3] == 4


def _takes_table(link: Link, stage: Apply) -> bool:
    return stage.map.family == "lookup" and isinstance(link.stage, Conv) and not link.table


def _is_mostly_padding(link: Link) -> bool:
    """Whether so many of a float product's taps lie above or below the image that bands of rows pay."""
    (top, _, bottom, _), weights = link.window.padding, link.operands.weights
    if not (link.is_product and weights and weights.dtype == FLOAT32 and link.panels):
        return False
    if 4 * (top + bottom) < link.input[0] or link.shape[0] > MOST_BANDED_ROWS:
        return False
    bands = Counter(map(link.taps_inside, range(link.shape[0])))
    # Each band reads its weights anew, which costs as much as some more pixels would.
    extra = 3 if weights.nbytes <= cpu.caches().l2 // 2 else 12
    cost = sum(max(len(taps), 1) * (rows * link.shape[1] + extra) for taps, rows in bands.items())
    return cost < 0.93 * link.window.kernel[0] * (link.shape[0] * link.shape[1] + extra)


def linked(b: Builder, stages: Sequence[Stage], source: View, target: View) -> list[Link]:
    images, height, width, channels = source.shape
    shape, dtype = (height, width, channels), source.dtype.newbyteorder("=")
    links: list[Link] = []
    for stage in stages:
        if isinstance(stage, Apply):
            operands = Operands(stage.other and stage.other.broadcast((images, *shape)))
            if links and _takes_residual(links[-1], stage) and isinstance(links[-1].stage, Conv):
                bounds = stage.map.params["low"], stage.map.params["high"]
                conv = links[-1].stage._replace(clamp=None if bounds == (-inf, inf) else bounds)
                fused = links[-1].operands._replace(other=operands.other)
                links[-1] = links[-1]._replace(stage=conv, operands=fused)
            elif links and _takes_table(links[-1], stage):
                links[-1] = links[-1]._replace(table=stage.map)
            else:
                links.append(Link(stage, Window(), shape, shape, dtype, operands))
            continue
        sides = stage.window.output(*shape[:2])
        if isinstance(stage, Conv):
            assert stage.window.dilation[1] == 1 or not stage.filter.whole_rows
            operands, panels = _conv_operands(b, stage)
            quants = stage.filter.quants
            dtype = target.dtype if quants and not quants.out else dtype
            output = (*sides, stage.filter.shape[0])
            links.append(Link(stage, stage.window, shape, output, dtype, operands, panels=panels))
            links[-1] = links[-1]._replace(skips_padding=_is_mostly_padding(links[-1]))
        else:
            output = (*sides, shape[2])
            links.append(Link(stage, stage.window, shape, output, dtype, Operands(), stage.counted))
        shape = output
    links[-1] = links[-1]._replace(final=True)
    return links
