"""Plans a row of convolutions, poolings and elementwise operations, depth first where that pays."""

from collections.abc import Sequence

from ...core.program import Builder
from ...core.views import View
from ..layers import Stage
from .links import linked
from .lowering import lower
from .planes import add_planes, planar_kernel
from .schedule import schedule
from .tiling import add_tiles


def chain(b: Builder, stages: Sequence[Stage], source: View, target: View) -> None:
    """Both views are (images, height, width, channels), with any strides. They must not overlap."""
    if not target.nbytes:
        return
    x, whole = source, linked(b, stages, source, target)
    if len(whole) == 1 and (kernel := planar_kernel(b, whole[0], source, target)):
        add_planes(b, whole[0], kernel, source, target)
        return
    for links, tile in schedule(b, whole, source, target):
        last = links[-1]
        y = target if last.final else b.temporary((source.shape[0], *last.shape), last.dtype)
        if tile:
            add_tiles(b, links, tile, x, y)
        else:
            lower(b, links, x, y)
        if x is not source:
            b.release(x)
        x = y
