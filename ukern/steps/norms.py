"""Plans a normalisation over any axes, with its weight and bias."""

from typing import NamedTuple

from ..core.builder import Builder
from ..core.views import View
from . import maps
from .elementwise import elementwise
from .lines import Axes, Layout, Lines, add_lines, suffix_for, through_rows


class Norm(NamedTuple):
    epsilon: float
    centred: bool = True  # else the mean counts as 0

    def lines(self, group: int = 1) -> Lines:
        return Lines("norm", "", {"epsilon": self.epsilon, "centred": self.centred, "group": group})


def _grouped(b: Builder, layout: Layout) -> tuple[Layout, int] | None:
    """Where lines lie in short runs, with the next line's run after each: the runs' columns as lines."""
    if len(layout.along) != 2:
        return None
    along, (group, *steps) = layout.along
    count, *strides = layout.lines
    most = b.target.best("norm", "f32", "groupedcolumns")[0].rows
    if group > most or steps[:2] != [4, 4] or strides != [group * step for step in steps]:
        return None
    return layout._replace(lines=(count * group, *steps), along=[along]), group


def _in_one_step(b: Builder, norm: Norm, views: list[View], axes: Axes, **affine: View) -> bool:
    """Adds it, if a kernel can take the target, the source, and the weight and bias as they lie."""
    shape = views[0].shape
    strides = [view.broadcast(shape).strides for view in affine.values()]
    views = [*views, *affine.values()][:3]
    if any(each != strides[0] for each in strides):
        return False
    if not all(view.dtype.isnative for view in (*views, *affine.values())):
        return False
    layout = Layout.of(views, axes)
    layout, group = _grouped(b, layout) or (layout, 1)
    if (suffix := suffix_for(layout)) is None or (group > 1 and not suffix):
        return False
    if affine:
        line, step = layout.lines[3], layout.along[0][3]
        dense, across = (line, step) if suffix else (step, line)
        if not ((dense == 4 and not across) or (not dense and (across or not suffix))):
            return False
    suffix = "grouped" * (group > 1) + suffix
    add_lines(b, norm.lines(group), suffix, layout, views, **affine)
    return True


def normalise(
    b: Builder, norm: Norm, source: View, target: View, axes: Axes, weight: View | None = None,
    bias: View | None = None,
) -> None:  # fmt: skip
    """`weight` and `bias` broadcast to the others' shape. `target` may be `source`."""
    affine = {name: view for name, view in (("weight", weight), ("bias", bias)) if view}
    if not target.nbytes or _in_one_step(b, norm, [target, source], axes, **affine):
        return
    if not _in_one_step(b, norm, [target, source], axes):
        through_rows(b, norm.lines(), source, target, axes)
    for operation, view in ("mul", weight), ("add", bias):
        if view:
            elementwise(b, maps.binary(operation), target, target, view)
